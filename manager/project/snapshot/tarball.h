/* Exports and imports a snapshot as a plain tar file of the project's files. A separate, confined
 * process handles the tar format itself: see programs/archive/protocol.h.
 *
 * The first member of an export is `.`. It carries a "note": JSON with the snapshot's name, its
 * scope, and the number of members. */
#pragma once

#include "project/snapshot/snapshot.h"

enum {
    TARBALL_VERSION = 1 /* of the note */
};

struct tarball {
    int fd;                    /* of the tar file or a pipe; borrowed */
    struct progress *progress; /* optional */
    struct strv notices;       /* receives what was left out, and why; the caller frees it */
};

/* Writes a snapshot as a tar file. Paths outside the project and unread files are left out. */
int tarball_export(struct store *store, const struct snapshot *snapshot, struct tarball *tarball,
                   struct error *err);

/* Saves an untrusted tar file as a new snapshot, completely or not at all. If it has no note, it
 * gets `scope`. Its files may hold at most `budget` bytes, unless that is 0. */
int tarball_import(struct store *store, struct tarball *tarball, const struct scope *scope,
                   uint64_t budget, struct snapshot *snapshot, struct error *err);
