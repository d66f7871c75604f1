/* A file's next contents. They have no name until they are whole, so that nothing is left of them
 * however the process ends. Failures set errno. */
#pragma once

#include "base/strv.h"
#include "project/fs/protocol.h"

#include <sys/stat.h>

struct fs_draft {
    int fd;            /* to write to */
    const char *place; /* located; not owned */
    bool is_beside;    /* on the file system where it goes */
    bool in_place;     /* the file cannot be replaced, only overwritten */
    bool replaces;
    struct stat old; /* if it does */
};

#define autofsdraft CLEANUP(fs_draft_close)
#define FS_DRAFT_NONE \
    { \
        .fd = -1 \
    }

/* Whether the file is a mount point, or lies in a folder that cannot be changed. */
bool fs_draft_must_overwrite(const char *place);

int fs_draft_open(struct fs_draft *draft, const char *place);

/* `mode` FS_UNSET keeps the old file's. Adds the folders that it makes to `made`. */
int fs_draft_commit(struct fs_draft *draft, uint64_t mode, struct strv *made);
void fs_draft_close(struct fs_draft *draft);

/* Copies all of one file over the start of another, and cuts that off there. */
int fs_draft_copy(int from, int to);

int fs_draft_keep_group(int fd, gid_t group);

/* What a new file or folder keeps of `mode`. */
mode_t fs_draft_masked(mode_t mode);
