/* Describes a call as JSON, for the log of events and for a question to the user. */
#pragma once

#include "session/guard/risk.h"
#include "session/guard/rules.h"
#include "session/redact/redact.h"

/* About how many bytes of a call's arguments are kept. */
enum {
    RECORD_ASKED_MAX = 64 << 10,
    RECORD_LOGGED_MAX = 2 << 10,
    RECORD_LOGGED_UNGUARDED_MAX = 512
};

struct call_record {
    const struct places *places;
    cJSON *request; /* redacted, but not truncated */
    struct redactor *redactor;

    /* Some guard could refuse the call. If not, contents such as a file's are not logged, and the
     * call goes ahead even if it cannot be logged. */
    bool is_guarded;

    int log_folder;
    int log_file;
};

#define CALL_RECORD_NONE ((struct call_record){.log_folder = -1, .log_file = -1})
#define autocallrecord CLEANUP(call_record_free)

/* Describes the call, and logs the request. `lists` is profiles/risks.json. */
int call_record_begin(struct call_record *record, const struct guard_call *call,
                      const struct guard_rules *rules, const cJSON *lists, enum risk risk,
                      struct error *err);

/* Logs the decision. `approver` and `note` may be NULL. */
int call_record_decide(struct call_record *record, const char *decision, const char *approver,
                       const char *note, struct error *err);

/* Returns a copy of the request with about `room` bytes of its arguments. It has "truncated" set if
 * anything is left out. */
NEVER_NULL cJSON *call_record_copy(const struct call_record *record, size_t room);

/* Returns the largest length up to `len` at which `text` can be cut without splitting a UTF-8
 * character. It reads text[len]. */
size_t call_record_cut_point(const char *text, size_t len);

void call_record_free(struct call_record *record);
