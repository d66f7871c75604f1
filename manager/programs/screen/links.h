/* The targets of OSC 8 hyperlinks. A cell refers to its target by a number, or has 0 for none. */
#pragma once

#include "base/buf.h"

#include <stdint.h>

enum {
    LINKS_MAX = 1024 /* a cell loses its link once this many newer ones have been added */
};

/* Zero is an empty table. */
struct links {
    uint16_t newest;
    char *targets[LINKS_MAX]; /* a ring, indexed by a link's number modulo its size */
};

/* `target` is the text of an OSC 8: "PARAMETERS;URL". Returns the link's number, or 0 if the URL is
 * empty or too long. */
uint16_t links_add(struct links *links, const char *target);

/* Returns NULL for link 0, and for a link that has been forgotten. */
static inline const char *links_target(const struct links *links, uint16_t link)
{
    if (link == 0)
        return NULL;

    uint16_t age = links->newest - link;
    if (age >= LINKS_MAX)
        return NULL;
    return links->targets[link % LINKS_MAX];
}

/* Appends the OSC 8 that starts a link to `target`, or that ends the link if that is NULL. */
void links_write(const char *target, struct buf *out);

void links_free(struct links *links);
