/* Copies of host-runs files, by digest. They show what a file held before a box changed it, and let
 * the user revert it, even if no snapshot was taken. */
#pragma once

#include "project/store/catalog.h"

struct hostruns_copies {
    int state_dir;     /* borrowed, or -1: see state.h */
    struct buf memory; /* holds the copies that cannot be written there */
};

/* Keeps a copy of contents with this digest. */
void hostruns_copies_add(struct hostruns_copies *copies, const struct digest *digest,
                         const struct buf *contents);

/* Reads a copy of at most `cap` bytes into the empty buffer `out`. Returns false if there is none,
 * or if it does not match its digest. */
bool hostruns_copies_read(const struct hostruns_copies *copies, const struct digest *digest,
                          size_t cap, struct buf *out);

/* Deletes the copies on disk that no entry of `needed` refers to, and any temporary files. */
void hostruns_copies_prune(const struct hostruns_copies *copies, const struct catalog *needed);

void hostruns_copies_free(struct hostruns_copies *copies);
