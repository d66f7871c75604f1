/* Changes to several files, gathered in memory. batch_commit.h then makes all of them, or none. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/stat.h>

enum {
    BATCH_FILE_MAX = 64 << 20,
    BATCH_BYTES_MAX = 512 << 20, /* of all versions of all files */
};

/* What is at a path: a regular file, a link, or nothing. A directory counts as nothing. */
struct batch_version {
    mode_t mode;                /* 0 for nothing */
    const struct buf *contents; /* a link's target; owned by the batch */
};

struct batch_file {
    char *path;          /* resolved */
    struct stat on_disk; /* when the file was read; st_mode is 0 if nothing was there */

    struct batch_version original;
    struct batch_version current; /* with the changes so far; the caller sets this */

    /* A later change will remove this file, so a directory may take its name already. */
    bool removal_pending;

    /* For apply_patch.c, where a patch may hold a series of commits. */
    size_t commit;                     /* the last one that has touched the file */
    struct batch_version commit_start; /* the file as that commit found it */
    bool was_put_by_commit; /* that commit has created, renamed or copied a file to here */

    /* For batch_commit.c. */
    char *staged_path;    /* where the new version waits, under a temporary name */
    bool was_overwritten; /* in place, because it could not be replaced */
};

/* Zero, with `err` set, is an empty batch. */
struct batch {
    struct batch_file **files; /* in the order of their first use */
    size_t count;
    void *files_by_path; /* a tsearch(3) tree */

    struct buf **contents;
    size_t contents_count;
    size_t contents_bytes;

    struct error *err; /* where every function of the batch reports */
};

#define autobatch CLEANUP(batch_free)

static inline bool batch_version_exists(struct batch_version version)
{
    return version.mode != 0;
}

/* Returns the file that `path` names once the changes so far are made, and reads it from the disk
 * on first use. `follow` is as for fs_resolve. Returns NULL on error. */
struct batch_file *batch_find(struct batch *batch, const char *path, bool follow);

/* Returns the file with this resolved path if the batch has it already, and NULL otherwise. */
struct batch_file *batch_lookup(const struct batch *batch, const char *path);

/* Moves `contents` into the batch, for use in a version. Returns NULL past BATCH_BYTES_MAX. */
const struct buf *batch_adopt(struct batch *batch, struct buf *contents);

/* Whether the current version is another than the original. */
bool batch_file_is_changed(const struct batch_file *file);

void batch_free(struct batch *batch);
