/* The detector that finds keys and personal data by their shape, such as "ghp_" and 36 letters, or
 * a card number. The shapes are listed in profiles/redact.json, and matcher.h has their code.
 *
 * Whether a secret starts at a position is decided from a bounded number of bytes around it. */
#pragma once

#include "session/redact/window.h"

struct shapes;

/* A secret may be of any length. Once its start has been recognized, it goes on as a "run": as far
 * as the bytes belong to one of these sets. */
enum run {
    RUN_NONE,
    RUN_ALNUM,          /* letters and digits */
    RUN_WORD,           /* those, and _ - */
    RUN_DOTTED,         /* those, and . */
    RUN_BASE64,         /* those, and + / = ~ */
    RUN_UNQUOTED,       /* a value without quotes */
    RUN_DOUBLE_QUOTED,  /* a value in "" */
    RUN_SINGLE_QUOTED,  /* a value in '' */
    RUN_ESCAPED_QUOTED, /* a value in \"\", as in JSON within JSON */
    RUN_COUNT
};

struct marked_run {
    int64_t from;
    int64_t to;
    bool is_open; /* it has reached the end of the window, and may go on */
};

/* The state for one stream. Zero is its start. */
struct shapes_scan {
    int64_t at;                        /* the first position that is still to be examined */
    struct marked_run runs[RUN_COUNT]; /* the latest run of each kind */
};

NEVER_NULL struct shapes *shapes_new(bool secrets, bool pii);
void shapes_free(struct shapes *shapes);

/* Marks what it finds in the window. Returns the first position that it may still mark later. */
int64_t shapes_scan(const struct shapes *shapes, struct shapes_scan *scan, struct window *window);

/* Whether a name, such as --api-key, says that its value is a secret. */
bool shapes_names_secret(const struct shapes *shapes, const char *name);
