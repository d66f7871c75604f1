/* Looks backwards for escapes that end in a letter or a digit, but are not part of a word: a colour
 * on a terminal, \n in a string literal, %20 in a URL. The pointers must be into a window. */
#pragma once

#include "session/redact/ascii.h"

/* If a terminal's control sequence (`ESC [ ... LETTER`) ends just before `end`, returns its ESC.
 * Otherwise returns NULL. */
const uint8_t *escapes_sequence_before(const uint8_t *end);

/* Whether any kind of escape ends just before `at`. */
bool escapes_end_at(const uint8_t *at);

static inline bool starts_word(const uint8_t *at)
{
    return !is_alnum(at[-1]) || escapes_end_at(at);
}
