/* Splits a terminal's byte stream into text and whole escape sequences, across any reads. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    SCAN_HELD_MAX = 4096, /* a longer string comes in pieces; any other sequence is dropped */
    SCAN_PARAMS_MAX = 32,
    SCAN_PARAM_LIMIT = 0x10ffff, /* larger numbers read as this */
};

enum token_kind {
    TOKEN_TEXT, /* control characters included */
    TOKEN_ESC,
    TOKEN_CSI,
    TOKEN_STRING, /* OSC, DCS, APC and the like: whole, or the head of a long one */
    TOKEN_MORE,   /* a further piece of a long string */
    TOKEN_BROKEN, /* a sequence that is malformed or was cut short */
};

struct token {
    enum token_kind kind;
    const char *bytes; /* as they came */
    size_t len;
    size_t styling;    /* of text from a term_output: how many bytes are SGR and EL sequences */
    bool open;         /* a terminal that has read this is still inside a sequence */
    bool is_long;      /* of a string: TOKEN_MORE follows */
    char leader;       /* one of <=>? or 0 */
    char intermediate; /* or 0 */
    char final;        /* of a string: the byte after its ESC */
    unsigned count;
    int params[SCAN_PARAMS_MAX]; /* -1 where left out */
    uint32_t joined;             /* bit N: a colon stands before params[N] */
    int command;                 /* an OSC's number, or -1 */
    const char *text;            /* a string's content after that number, without controls */
};

/* Zero is a fresh one. */
struct scanner {
    int state;
    size_t held_len;
    struct token token;
    char held[SCAN_HELD_MAX + 2];
    char text[SCAN_HELD_MAX];
};

/* Takes the next token off the bytes from *at to `end`. NULL once they are used up: the scanner
 * then holds any unfinished sequence. The token lasts until the next call. */
const struct token *scan_next(struct scanner *scanner, const char **at, const char *end);

/* The fast way for most sequences: reads a CSI that stands whole at `at`, with nothing unusual
 * about it. False leaves the bytes to scan_next. */
bool scan_plain_csi(const char *at, const char *end, struct token *token);

/* Whether the next byte belongs to no sequence that has begun. */
bool scan_is_between(const struct scanner *scanner);

/* In the middle of a long string, appends the start of one that terminals ignore, so that a
 * terminal that joins the stream here does not show the rest as text. */
void scan_rejoin(const struct scanner *scanner, struct buf *out);

static inline int token_param(const struct token *token, unsigned index, int fallback)
{
    return index < token->count && token->params[index] >= 0 ? token->params[index] : fallback;
}

/* Names a sequence by its leader, intermediate and final byte, for use in a switch. */
#define SEQUENCE(leader, intermediate, final) ((leader) << 16 | (intermediate) << 8 | (final))

static inline int token_id(const struct token *token)
{
    return SEQUENCE(token->leader, token->intermediate, token->final);
}
