/* Changes to several files, gathered in memory and then made together or not at all. */
#pragma once

#include "project/fs/serve.h"

enum {
    BATCH_FILE_MAX = 64 << 20,
    BATCH_BYTES_MAX = 512 << 20,
};

/* What is at a path: a file, a link, or with `mode` 0 nothing. */
struct batch_version {
    mode_t mode;
    const struct buf *contents; /* the batch's */
};

struct batch_file {
    char *place;
    struct stat found; /* on the disk; the mode is 0 if nothing is */
    struct batch_version first, now;

    /* For the patch: the version as the commit of that number began, and whether a rename or a
     * copy has since put another there. */
    struct batch_version base;
    size_t commit;
    bool has_arrived;

    bool will_go; /* so that a folder can have its name before it has gone */

    char *staged;
    bool is_overwritten;
};

struct batch {
    struct batch_file **files;
    size_t count;
    void *by_place;
    struct buf **texts;
    size_t text_count, bytes;
    struct error *err;
};

#define autobatch CLEANUP(batch_free)

/* batch.c */

/* The file that a path names once the changes so far are made. A folder counts as nothing. */
struct batch_file *batch_find(struct batch *batch, const char *path, bool follow);

/* Takes the text over. NULL if the batch has grown too large. */
const struct buf *batch_keep(struct batch *batch, struct buf *text);

bool batch_changes(const struct batch_file *file);
void batch_free(struct batch *batch);

/* batch_commit.c */

/* Fails for what can be known to go wrong without trying. */
int batch_check(struct batch *batch);
int batch_commit(struct batch *batch);
