/* A read-only view of one state of a project, so that the same search works on the live project
 * (look.c) and on a snapshot's catalog (marks.c). */
#pragma once

#include "base/strv.h"
#include "project/store/catalog.h"

enum {
    HOSTRUNS_READ_MAX = 1 << 20 /* a larger file is never read */
};

/* All paths are relative to the project, and have no symlink before their last component. */
struct hostruns_view {
    const char *project; /* its absolute path on the host */
    void *context;       /* the first argument of each function */

    /* Gets the entry of a file of any type. Returns false if there is none. */
    bool (*get)(void *context, const char *path, struct entry *entry);

    /* Adds the names in a directory. */
    void (*list)(void *context, const char *dir, struct strv *names);

    /* Appends a file's contents or a symlink's target. Returns false if it cannot. */
    bool (*read)(void *context, const struct entry *entry, struct buf *out);
};
