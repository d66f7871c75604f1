/* Classes of ASCII characters. Unlike those of <ctype.h>, they do not depend on the locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LOWER_CASE_BIT = 0x20
};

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
    return is_lower(c | LOWER_CASE_BIT);
}

static inline bool is_alnum(uint8_t c)
{
    return is_letter(c) || is_digit(c);
}

/* Unlike strchr, this is false for NUL. */
static inline bool is_one_of(uint8_t c, const char *set)
{
    for (; *set; set++)
        if (c == (uint8_t)*set)
            return true;
    return false;
}

static inline uint8_t to_lower(uint8_t c)
{
    return is_upper(c) ? c | LOWER_CASE_BIT : c;
}
