/* Finds keys and personal data by their looks, which profiles/redact.json lists.
 *
 * Each place is judged by itself, from a bounded number of bytes around it. */
#pragma once

#include "session/redact/window.h"

struct shapes;

/* What a secret of any length goes on with. */
enum run {
    RUN_NONE,
    RUN_ALNUM,
    RUN_WORD,   /* and _ - */
    RUN_DOTTED, /* and . */
    RUN_BASE64, /* and + / = ~ */
    RUN_BARE,   /* a value without quotes */
    RUN_DOUBLE, /* in "" */
    RUN_SINGLE,
    RUN_ESCAPED, /* in \"\" */
    RUN_COUNT
};

struct shapes_scan {
    int64_t at;
    struct {
        int64_t from, to;
        bool is_open;
    } runs[RUN_COUNT]; /* the latest of each kind */
};

NEVER_NULL struct shapes *shapes_new(bool secrets, bool pii);
void shapes_free(struct shapes *shapes);

/* Returns the first place that may still be marked. */
int64_t shapes_scan(const struct shapes *shapes, struct shapes_scan *scan, struct window *window);

/* Whether a flag's name, such as --api-key, says that a secret follows. */
bool shapes_names_secret(const struct shapes *shapes, const char *name);

/* The ESC of a control sequence that ends just before `end`, or NULL. */
const uint8_t *shapes_sequence_start(const uint8_t *end);
