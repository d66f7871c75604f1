/* A snapshot as a plain tar file of the project's files. The first member is `.`, with a note that
 * holds the snapshot's name and scope. */
#pragma once

#include "project/snapshot/snapshot.h"

enum {
    TARBALL_VERSION = 1
};

struct tarball {
    int fd;
    struct progress *progress; /* optional */
    struct strv notices;       /* what was left out, and why; the caller frees them */
};

int tarball_export(struct store *store, const struct snapshot *snapshot, struct tarball *tarball,
                   struct error *err);

/* Saves a tar file from anywhere as a snapshot, or nothing of it. One without a note gets `scope`.
 * Its files may hold `budget` bytes, or any number for 0. */
int tarball_import(struct store *store, struct tarball *tarball, const struct scope *scope,
                   uint64_t budget, struct snapshot *snapshot, struct error *err);

/* Takes out all that names a place outside the project. */
void tarball_narrow(struct scope *scope);
