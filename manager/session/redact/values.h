/* The detector for values that are known to be secret. It finds all of them in one pass, with the
 * Aho-Corasick algorithm. */
#pragma once

#include "base/strv.h"
#include "session/redact/window.h"

struct values;

/* The state for one stream. Zero is its start. */
struct values_scan {
    int64_t at;    /* the first position that is still to be examined */
    uint32_t node; /* the automaton's state at that position */

    /* The range that was marked last. */
    int64_t marked_from;
    int64_t marked_to;
};

/* A value of less than two bytes is ignored. */
NEVER_NULL struct values *values_new(const struct strv *list);
void values_free(struct values *values);

/* Marks what it finds in the window. Returns the first position that it may still mark later. */
int64_t values_scan(const struct values *values, struct values_scan *scan, struct window *window);
