/* Text for people: UTF-8, escaping of hostile strings, and numbers with units. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"

#include <stdbool.h>
#include <stdint.h>

bool text_is(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);

/* Decodes one character and returns its length, or 0 if the bytes are not UTF-8. */
size_t text_decode(const char *bytes, size_t len, uint32_t *character);

/* True for UTF-8 without NUL. */
bool text_is_utf8(const char *bytes, size_t len);

/* A copy that is safe on a terminal: control characters, direction overrides and bytes that are
 * not UTF-8 become \n, \xNN or \uNNNN. */
NEVER_NULL char *text_escape(const char *text);

/* Escaped like that and quoted as a shell would need it, for commands that box shows. */
NEVER_NULL char *text_quote(const char *text);

void text_base64(const void *data, size_t len, struct buf *out);
int text_unbase64(const char *text, struct buf *out);

/* Parses a whole decimal number from 0 to `max`. */
bool text_number(const char *text, uint64_t max, uint64_t *number);

/* How many single-character edits or swaps of neighbours lie between two words, ignoring case and
 * `-` against `_`. */
unsigned text_distance(const char *a, const char *b);

/* For "did you mean": the name with the smallest text_distance to `word`, and the first of them in
 * a tie. Returns a string in `names`, or NULL if none is within `max_distance`, inclusive. */
const char *text_nearest(const char *word, const struct strv *names, unsigned max_distance);

struct short_text {
    char text[24];
};

struct short_text text_size(uint64_t bytes);       /* 512B, 3.4K, 12M */
struct short_text text_duration(uint64_t seconds); /* 45s, 12m, 3h05, 4d */
