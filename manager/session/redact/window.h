/* The window: the part of a stream in which the detectors are still looking for secrets.
 *
 * There are three detectors: shapes.h, pem.h and values.h. Each reads the original bytes, and marks
 * those that are secret. None sees another's marks, so secrets that overlap are all found, and the
 * result cannot depend on where the input was split.
 *
 * A "position" is an offset from the start of the stream. A range of positions goes from `from` up
 * to, but not including, `to`. */
#pragma once

#include "base/buf.h"
#include "session/redact/ascii.h"

#include <string.h>

enum {
    /* A detector may read this many bytes before any position without a check. Before the start of
     * the stream, they are newlines. */
    WINDOW_LOOKBEHIND = 256,

    BYTE_VALUES = 1 << 8,
    PAIR_VALUES = 1 << 16,
};

/* Zero is an empty window. */
struct window {
    struct buf text;
    struct buf marks; /* one byte for each of `text`: 1 if that is secret, else 0 */
    int64_t start;    /* the position of the first byte */
    int64_t end;      /* the position after the last byte */
    bool is_complete; /* the stream ends at `end` */

    /* A detector has asked for a byte that has not arrived yet. What it has concluded since it
     * cleared this flag does not count, and it must try again when there is more input. */
    bool needs_more;
};

void window_append(struct window *window, const char *bytes, size_t len);

/* Says that no position before `needed` will be examined again, so that memory can be reused. */
void window_discard_before(struct window *window, int64_t needed);

void window_free(struct window *window);

static inline const uint8_t *window_at(const struct window *window, int64_t at)
{
    return (const uint8_t *)window->text.data + (at - window->start);
}

/* The byte at a position. Past the end this returns 0, and may set `needs_more`. Output is then
 * held back, so a detector should not peek further than it must. */
static inline uint8_t window_peek(struct window *window, int64_t at)
{
    if (at < window->end)
        return *window_at(window, at);

    if (!window->is_complete)
        window->needs_more = true;
    return 0;
}

/* Whether `text` stands at this position. It peeks up to the first byte that differs. */
static inline bool window_has(struct window *window, int64_t at, const char *text)
{
    for (; *text; text++, at++)
        if (window_peek(window, at) != (uint8_t)*text)
            return false;
    return true;
}

/* Marks a range as secret. A mark is never taken back. */
static inline void window_mark(struct window *window, int64_t from, int64_t to)
{
    memset(window->marks.data + (from - window->start), 1, (size_t)(to - from));
}

/* Two bytes as an index into a table of PAIR_VALUES entries. This compiles to a single load. */
static inline uint16_t pair_at(const uint8_t *at)
{
    uint16_t pair;

    memcpy(&pair, at, sizeof(pair));
    return pair;
}
