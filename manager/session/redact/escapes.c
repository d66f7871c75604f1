#include "session/redact/escapes.h"

#include <stddef.h>

enum {
    SEQUENCE_LENGTH_MAX = 24
};

const uint8_t *escapes_sequence_before(const uint8_t *end)
{
    if (!is_letter(end[-1]))
        return NULL;

    /* Go back over the parameters, whose bytes are '0' to '?'. */
    const uint8_t *at = end - 2;
    while (at > end - SEQUENCE_LENGTH_MAX && *at >= '0' && *at <= '?')
        at--;

    if (at[0] != '[' || at[-1] != '\033')
        return NULL;
    return at - 1;
}

bool escapes_end_at(const uint8_t *at)
{
    /* \n, \r or \t in a string literal. */
    if (at[-2] == '\\' && is_one_of(at[-1], "nrt"))
        return true;

    /* `ESC ( B`, with which `tput sgr0` chooses the character set. */
    if (at[-3] == '\033' && at[-2] == '(')
        return true;

    /* A control character or punctuation in a URL, such as %0A, %20 or %3D. */
    if (at[-3] == '%' && is_one_of(at[-2], "023") && is_alnum(at[-1]))
        return true;

    return escapes_sequence_before(at) != NULL;
}
