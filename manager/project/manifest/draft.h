/* A workspace that appears whole, with its box, or not at all.
 *
 * It is built in a hidden folder on the same file system. A janitor process takes back whatever has
 * not been confirmed when the builder ends, however that ends. What a power cut leaves, the next
 * draft for that path clears. */
#pragma once

#include "base/error.h"
#include "registry/places.h"

#include <stdbool.h>
#include <sys/types.h>

struct draft {
    char *path;    /* of the workspace to be */
    char *tree;    /* where it is until it is published */
    char *scratch; /* a folder's name that is free to use; the janitor removes it */

    const struct places *places;
    char *site;      /* holds the draft: the workspace if that exists, else the folder above it */
    char *own;       /* the draft's folder */
    char *found;     /* the nearest folder that was there before */
    bool had_record; /* the registry knew the path before */
    int lock, news;  /* the janitor reads the other end of `news` */
    pid_t janitor;
};

#define DRAFT_NONE \
    { \
        .lock = -1, .news = -1 \
    }
#define autodraft CLEANUP(draft_end)

/* Fails unless a workspace can be made at a path, which is absolute and without links. */
int draft_check(const struct places *places, const char *path, struct error *err);

/* One at a time in a process. */
int draft_begin(const struct places *places, const char *path, struct draft *draft,
                struct error *err);

/* Moves the tree to its path. From then on, a box that is made there is part of the draft. */
int draft_publish(struct draft *draft, struct error *err);

void draft_confirm(struct draft *draft);

/* Returns once the janitor has finished. */
void draft_end(struct draft *draft);
