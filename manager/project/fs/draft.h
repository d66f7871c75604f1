/* A draft holds a file's next contents. It has no name until it is committed, so nothing is left of
 * it however the process ends. Failures set errno. */
#pragma once

#include "base/strv.h"
#include "project/fs/protocol.h"

#include <sys/stat.h>

struct fs_draft {
    int fd;           /* the caller writes the contents here */
    const char *path; /* resolved; not owned */

    bool target_exists;
    struct stat target; /* if it exists */

    bool must_overwrite; /* see fs_draft_must_overwrite */
    bool can_link;       /* the draft is on the target's file system, so it need not be copied */
};

#define autofsdraft CLEANUP(fs_draft_close)

/* Starts a draft for the file at `path`. Initialise `draft` with `.fd = -1` first. */
int fs_draft_open(struct fs_draft *draft, const char *path);

/* Puts the draft in place, atomically unless the file must be overwritten, and blocks signals from
 * then on. A `mode` of FS_UNSET keeps the old file's. Adds new parent directories to `created`. */
int fs_draft_commit(struct fs_draft *draft, uint64_t mode, struct strv *created);

void fs_draft_close(struct fs_draft *draft);

/* Whether an existing file cannot be replaced by a rename, because it is a mount point or its
 * directory is not writable. */
bool fs_draft_must_overwrite(const char *path);

/* Copies all of `from` to `to`, which is positioned at its start, and truncates `to` there. */
int fs_copy_contents(int from, int to);

/* Gives a file the group of the one that it replaces, where that is allowed. */
int fs_keep_group(int fd, gid_t group);
