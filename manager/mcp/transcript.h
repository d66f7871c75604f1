/* A job's output on its way into results: redacted, and of bounded size however much there is. */
#pragma once

#include "session/redact/redact.h"
#include "session/term/scan.h"

enum {
    TRANSCRIPT_HALF = 32 << 10 /* kept of the beginning, and as much of the end */
};

struct transcript {
    struct redactor *redactor;
    struct redact_filter *filter;
    uint64_t max_output;
    struct scanner *scanner; /* for a terminal */
    bool after_return;
    struct buf head, tail;
    uint64_t omitted;
};

void transcript_open(struct transcript *transcript, const struct redact_rules *rules,
                     bool is_terminal);
void transcript_add(struct transcript *transcript, const char *bytes, size_t len);

/* Lets go of what might have been the start of a secret. More may be added afterwards. */
void transcript_flush(struct transcript *transcript);

/* Moves what has come since the last time to `text`, and returns whether some is left out. Unless
 * it `is_last`, half a character waits for its other half. */
bool transcript_take(struct transcript *transcript, bool is_last, struct buf *text);
void transcript_free(struct transcript *transcript);

/* How many bytes at the end are the start of a character. */
size_t transcript_unfinished(const char *bytes, size_t len);
