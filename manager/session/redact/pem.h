/* The detector for private keys between "-----BEGIN ... PRIVATE KEY-----" and its END line, as PEM
 * and PGP write them. It also finds a key that is cut short, is inside a string literal, or has
 * other text before each line, as in a log or in the output of grep. */
#pragma once

#include "session/redact/window.h"

/* The state for one stream. Zero is its start. */
struct pem_scan {
    int64_t at;        /* the first position that is still to be examined */
    bool in_key;       /* a BEGIN line has been seen */
    int last_word_len; /* of the key's latest piece, or 0 right after the BEGIN line */
    int other_text;    /* how many bytes that are not part of the key have come since then */
};

/* Marks what it finds in the window. Returns the first position that it may still mark later. */
int64_t pem_scan(struct pem_scan *scan, struct window *window);
