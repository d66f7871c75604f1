/* Finds known values, all in one pass (Aho-Corasick). */
#pragma once

#include "base/strv.h"
#include "session/redact/window.h"

struct values;

struct values_scan {
    int64_t at;
    uint32_t node;
    int64_t marked_from, marked_to;
};

NEVER_NULL struct values *values_new(const struct strv *list);
void values_free(struct values *values);

/* Returns the first place that may still be marked. */
int64_t values_scan(const struct values *values, struct values_scan *scan, struct window *window);
