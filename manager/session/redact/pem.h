/* Finds private keys in PEM and PGP armour: also cut short, quoted, or with text before each line.
 */
#pragma once

#include "session/redact/window.h"

struct pem_scan {
    int64_t at;
    bool inside;
    int last_word; /* the length of the last piece of the key; 0 after its first line */
    int stray;     /* bytes of other text since then */
};

/* Returns the first place that may still be marked. */
int64_t pem_scan(struct pem_scan *scan, struct window *window);
