/* Splits a terminal's byte stream into tokens: text, and whole escape sequences. A sequence may be
 * spread over any number of reads. codes.h explains the abbreviations. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    SCAN_HELD_MAX = 4096, /* a longer string comes in pieces; any other sequence is dropped */
    SCAN_PARAMS_MAX = 32,
    SCAN_PARAM_LIMIT = 0x10ffff, /* larger numbers are read as this */
};

enum token_kind {
    TOKEN_TEXT,   /* this includes control characters */
    TOKEN_ESC,    /* ESC, an optional intermediate byte, and a final byte */
    TOKEN_CSI,    /* as in `ESC [ ? 25 $ p`: a leader, parameters, an intermediate, a final byte */
    TOKEN_STRING, /* OSC, DCS, APC and the like: all of it, or the first piece of a long one */
    TOKEN_MORE,   /* a further piece of a long string */
    TOKEN_BROKEN, /* a sequence that is malformed or was cut short */
};

struct token {
    enum token_kind kind;
    const char *bytes; /* as they came */
    size_t len;
    size_t styling; /* of text from a term_output: how many of its bytes are SGR and EL sequences */
    bool open;      /* a terminal that has read this token is still inside a sequence */
    bool is_long;   /* of a string: TOKEN_MORE follows */

    char leader;       /* one of <=>? or 0 */
    char intermediate; /* or 0 */
    char final;        /* of a string: the byte after its ESC */

    /* Of a CSI. */
    unsigned count;
    int params[SCAN_PARAMS_MAX]; /* -1 where one is left out */
    uint32_t after_colon;        /* bit N: a colon, not a semicolon, stands before params[N] */

    /* Of a string. */
    int command;      /* an OSC's number, or -1 */
    const char *text; /* the content after that number, without control characters */
};

/* Zero is a new scanner. */
struct scanner {
    int state;
    size_t held_len;
    struct token token;
    char held[SCAN_HELD_MAX + 2]; /* the sequence so far, with room for ST */
    char text[SCAN_HELD_MAX];     /* what `token.text` points into */
};

/* Takes the next token from the bytes between *at and `end`, and advances *at. Returns NULL once
 * the bytes are used up; the scanner then holds any unfinished sequence. The token is valid until
 * the next call. */
const struct token *scan_next(struct scanner *scanner, const char **at, const char *end);

/* The fast path for most sequences: reads a well-formed CSI that stands complete at `at`. Returns
 * false for anything else, which scan_next must then read. */
bool scan_plain_csi(const char *at, const char *end, struct token *token);

/* Whether the scanner is between sequences, and not inside one. */
bool scan_is_between(const struct scanner *scanner);

/* For a terminal that joins the stream at this point. If that is in the middle of a long string,
 * appends the start of a string that terminals ignore, so that the rest does not show as text. */
void scan_rejoin(const struct scanner *scanner, struct buf *out);

/* A CSI's parameter, or `fallback` if it is left out. */
static inline int token_param(const struct token *token, unsigned index, int fallback)
{
    if (index < token->count && token->params[index] >= 0)
        return token->params[index];
    return fallback;
}

/* Whether a colon makes this parameter a part of the one before, as in `4:3`. */
static inline bool token_is_subparam(const struct token *token, unsigned index)
{
    return (token->after_colon >> index) & 1;
}

/* A number that identifies a sequence, for use in a switch. For a sequence without a leader or an
 * intermediate, it is just the final byte. */
#define SEQUENCE(leader, intermediate, final) ((leader) << 16 | (intermediate) << 8 | (final))

static inline int token_id(const struct token *token)
{
    return SEQUENCE(token->leader, token->intermediate, token->final);
}
