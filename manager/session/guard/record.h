/* What the log and a question say of a call. */
#pragma once

#include "session/guard/risk.h"
#include "session/guard/rules.h"
#include "session/redact/redact.h"

enum {
    RECORD_ASKED_MAX = 64 << 10, /* bytes of arguments that a question shows */
    RECORD_LOGGED_MAX = 2 << 10,
    RECORD_LOGGED_UNGUARDED_MAX = 512
};

struct call_record {
    const struct places *places;
    cJSON *request; /* redacted, and not yet cut */
    struct redactor *redactor;
    bool is_guarded; /* else contents are not logged, and a log that fails stops nothing */
    int folder, file;
};

#define CALL_RECORD_NONE \
    { \
        .folder = -1, .file = -1 \
    }

/* Describes the call, and logs the request. */
int call_record_begin(struct call_record *record, const struct guard_call *call,
                      const struct guard_rules *rules, const cJSON *lists, enum risk risk,
                      struct error *err);

/* `approver` and `note` may be NULL. */
int call_record_decide(struct call_record *record, const char *decision, const char *approver,
                       const char *note, struct error *err);

/* The request with about `room` bytes of its arguments, and "truncated" if that is not all. */
NEVER_NULL cJSON *call_record_copy(const struct call_record *record, size_t room);

void call_record_free(struct call_record *record);
