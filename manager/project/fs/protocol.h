/* Between `box fs` and its job. The job's command is FS_PROGRAM, an operation and its paths, and
 * its standard input is a socket for these messages. A running box outlives an upgrade, so numbers
 * and payloads keep their meaning. */
#pragma once

#include <stdint.h>

/* box-init does the work itself. No box can make a file of this name. */
#define FS_PROGRAM "/proc/box-fs"

#define FS_UNSET UINT64_MAX

enum {
    FS_VERSION = 1,
    FS_BLOCK = 128 << 10,
    FS_PATCH_MAX = 32 << 20,
};

enum fs_message {
    FS_REQUEST = 1, /* to the job, first: struct fs_request */
    FS_DATA,        /* either way: bytes */
    FS_END,         /* to the job: its input is whole. From it: success */
    FS_ERROR,       /* errno as int32_t, then text */
    FS_ITEM,        /* struct fs_item, then its name, path and other path, each ended by NUL */
};

struct fs_request {
    uint32_t version;
    uint8_t recursive, force, dry_run, unused;
    uint64_t offset;
    uint64_t length, mode; /* or FS_UNSET */
};

enum fs_news {
    FS_EXISTS, /* the other path is a link's text */
    FS_CREATED,
    FS_MODIFIED,
    FS_DELETED,
    FS_RENAMED, /* from the other path */
    FS_COPIED,  /* likewise */
    FS_READY,
    FS_OVERFLOW,
    FS_NEWS_COUNT
};

struct fs_item {
    uint32_t news;
    uint32_t mode;
    uint64_t size;
    int64_t mtime_ms;
};
