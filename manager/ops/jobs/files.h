/* Works on files as a box sees them. A job in the box does the work, with the rights of any job:
 * see project/fs/serve.h. All that it sends back is hostile, and is redacted here. */
#pragma once

#include "ops/context.h"
#include "project/fs/client.h"

enum files_action {
    FILES_READ,
    FILES_WRITE,
    FILES_LIST,
    FILES_STAT,
    FILES_MKDIR,
    FILES_MOVE,
    FILES_REMOVE,
    FILES_PATCH,
    FILES_WATCH,
    FILES_ACTION_COUNT
};

/* The action's name, as in `box fs NAME`. */
NEVER_NULL const char *files_action_name(enum files_action action);

/* What a handler returns, besides -1 with the error set. */
enum {
    FILES_GO_ON = 0,
    FILES_ENOUGH = 1 /* the operation ends here, successfully */
};

struct files_request {
    const char *box;
    enum files_action action;

    /* Paths inside the box: two for FILES_MOVE, any number for FILES_MKDIR and FILES_REMOVE, none
     * for FILES_PATCH, and else one. */
    const struct strv *paths;

    bool recursive, force, dry_run;

    /* Each of these may be FS_UNSET. `length` is the most to read, or the input's exact size. */
    uint64_t offset, length, mode;

    int input_fd;   /* for FILES_WRITE and FILES_PATCH: the contents, or the patch */
    int watched_fd; /* for FILES_WATCH: it ends once nobody reads this descriptor */

    /* Gets each entry that is listed, described or changed; and for FILES_READ, the file. */
    int (*on_entry)(void *data, const struct fs_entry *entry, struct error *err);

    /* For FILES_READ: gets the contents, cut at max_output. */
    int (*on_bytes)(void *data, const char *bytes, size_t len, struct error *err);
    void *data;
};

struct files_result {
    /* The limit on output, which is set before any handler is called. 0 is none. */
    uint64_t max_output;

    bool truncated;           /* max_output has cut the contents */
    struct job_ending ending; /* if the job has ended without an answer */
};

/* The code of an error is an errno only if it is about the file in the box. */
int op_files(struct op_context *op, const struct files_request *request,
             struct files_result *result, struct error *err);

/* A request with all optional parts unset. */
struct files_request files_request_for(enum files_action action, const struct strv *paths);

/* "file", "directory", "symlink", "fifo", "socket" or "device"; NULL for the mode 0. */
const char *files_type_name(uint32_t mode);

/* For a change, its name as in `box diff --json`, such as "added"; else NULL. */
const char *files_change_name(const struct fs_entry *entry);
