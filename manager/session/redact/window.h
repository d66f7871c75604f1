/* The part of a stream that is still being looked at.
 *
 * Detectors read the original bytes and mark those that are secret. None sees another's marks, so
 * secrets that overlap all go, and the result cannot depend on where the input was split. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    PAIRS = 1 << 16,
    WINDOW_BEHIND = 256 /* so many bytes can be read before any place; newlines, at first */
};

/* Places count from the start of the stream. */
struct window {
    struct buf text, marks;
    int64_t start, end;
    bool is_last; /* nothing follows `end` */
    bool starved; /* a byte was asked for that has yet to come, so the verdict does not count */
};

static inline const uint8_t *window_at(const struct window *window, int64_t at)
{
    return (const uint8_t *)window->text.data + (at - window->start);
}

/* The byte at a place, or 0 past the end. */
static inline uint8_t window_peek(struct window *window, int64_t at)
{
    if (at < window->end)
        return *window_at(window, at);
    window->starved |= !window->is_last;
    return 0;
}

static inline bool window_has(struct window *window, int64_t at, const char *text)
{
    for (; *text; text++, at++)
        if (window_peek(window, at) != (uint8_t)*text)
            return false;
    return true;
}

static inline void window_mark(struct window *window, int64_t from, int64_t to)
{
    memset(window->marks.data + (from - window->start), 1, (size_t)(to - from));
}

/* Two bytes as an index into a table of PAIRS entries; one load. */
static inline uint16_t pair_at(const uint8_t *at)
{
    uint16_t pair;
    memcpy(&pair, at, sizeof(pair));
    return pair;
}

/* ASCII only, whatever the locale. */
static inline bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_lower(uint8_t c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool is_upper(uint8_t c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool is_letter(uint8_t c)
{
    return is_lower(c | 0x20);
}

static inline bool is_alnum(uint8_t c)
{
    return is_letter(c) || is_digit(c);
}

static inline bool is_one_of(uint8_t c, const char *set)
{
    for (; *set; set++)
        if (c == (uint8_t)*set)
            return true;
    return false;
}

static inline uint8_t to_lower(uint8_t c)
{
    return is_upper(c) ? c | 0x20 : c;
}
