/* The messages between `box fs` and the job that does its work in the box.
 *
 * The job's command is FS_PROGRAM, an operation and its paths, and its standard input is a socket
 * for these messages. A running box outlives an upgrade, so numbers and payloads never change
 * their meaning. */
#pragma once

#include <stdint.h>

/* box-init recognises this name and does the work itself. No box can create such a file. */
#define FS_PROGRAM "/proc/box-fs"

/* Stands for a length or a mode that the caller has not given. */
#define FS_UNSET UINT64_MAX

enum {
    FS_VERSION = 1,
    FS_BLOCK = 128 << 10, /* how many bytes are read and sent at a time */
    FS_PATCH_MAX = 32 << 20,
};

enum fs_message {
    FS_REQUEST = 1, /* to the job, first: struct fs_request */
    FS_DATA,        /* in either direction: bytes */
    FS_END,         /* to the job: its input is complete. From the job: success */
    FS_ERROR,       /* from the job: errno as int32_t, then text */
    FS_ITEM,        /* from the job: struct fs_item; then name, path and other path, with NULs */
};

struct fs_request {
    uint32_t version;
    uint8_t recursive;
    uint8_t force;
    uint8_t dry_run;
    uint8_t unused;
    uint64_t offset;
    uint64_t length; /* or FS_UNSET */
    uint64_t mode;   /* or FS_UNSET */
};

/* What an FS_ITEM reports about its path. */
enum fs_event {
    FS_EXISTS, /* for a link, the other path is its target */
    FS_CREATED,
    FS_MODIFIED,
    FS_DELETED,
    FS_RENAMED,  /* from the other path */
    FS_COPIED,   /* from the other path */
    FS_READY,    /* a watch is set up */
    FS_OVERFLOW, /* a watch has missed events */
    FS_EVENT_COUNT
};

struct fs_item {
    uint32_t event; /* enum fs_event */
    uint32_t mode;
    uint64_t size;
    int64_t mtime_ms;
};
