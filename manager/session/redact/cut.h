/* Ends a stream with a marker once it is longer than a limit, between two characters. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

struct cut {
    uint64_t limit; /* 0: none */
    uint64_t passed;
    char held[4]; /* the start of a character that does not fit, unless the stream ends in it */
    size_t held_len;
    bool done;
    bool on_terminal, saw_escape;
};

void cut_feed(struct cut *cut, const char *bytes, size_t len, struct buf *out);
void cut_end(struct cut *cut, struct buf *out);
