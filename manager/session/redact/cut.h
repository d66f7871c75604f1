/* Truncates a stream that grows longer than a limit, and ends it with a marker. It never cuts a
 * UTF-8 character in two. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

/* To make one, set `limit`, and perhaps `on_terminal`. */
struct cut {
    uint64_t limit;   /* in bytes, or 0 for none */
    bool on_terminal; /* the marker gets CR LF, and resets the colours */
    bool done;        /* the marker has been written, and further input is dropped */

    uint64_t taken;  /* the bytes of input so far, with the held ones */
    bool saw_escape; /* there was an ESC among them */

    /* The start of a character that will not fit. It is written only if the stream ends in it. */
    char held[4];
    size_t held_len;
};

/* Appends as much of the input as the limit allows. */
void cut_feed(struct cut *cut, const char *bytes, size_t len, struct buf *out);

/* Call this at the end of the stream. It appends what has been held back. */
void cut_end(struct cut *cut, struct buf *out);
