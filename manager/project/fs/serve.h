/* The side of `box fs` that runs in the box. It has the rights of any job, so it follows links:
 * they resolve among the box's own mounts. */
#pragma once

#include "base/error.h"
#include "base/wire.h"
#include "project/fs/protocol.h"
#include "session/protocol/job_spec.h"

#include <sys/stat.h>

enum {
    FS_FOLDER_ENTRIES_MAX = 1 << 22
};

struct fs_call {
    struct fs_request request;
    struct wire_reader reader;
    struct strv paths;
    struct error err;
};

/* Fails as if a system call had, in words of our own. */
#define fs_fail(err, number, ...) (error_set(err, __VA_ARGS__), (err)->code = (number), -1)

/* serve.c */

/* Returns the job's exit status. */
int fs_serve(const struct job_spec *spec);

/* The next block of input: 1, 0 at its proper end, or -1 if it breaks off. */
int fs_receive(struct fs_call *call, struct message **block);

/* These end the process if nobody listens, so a change tells of itself only when it is whole. */
void fs_send(unsigned type, const void *data, size_t len);
void fs_tell(struct fs_item item, const char *name, const char *path, const char *other);

/* From here on, the caller's end and `box stop` wait for the change. */
void fs_hold_signals(void);

/* passing.c */

/* For init, in a box with a lasting home: sweeps, and has the jobs that it forks take notes. */
void fs_passing_begin(void);

/* A fresh name beside `place`, for a file on its way in, or `for_old` for the one that is there. */
NEVER_NULL char *fs_passing_name(const char *place, bool for_old);
bool fs_is_passing(const char *path);

/* Clears the names of jobs that did not get as far as fs_passing_end. */
void fs_passing_sweep(void);
void fs_passing_end(void);

/* place.c */

/* The absolute path without links, but for the last part unless `follow`. NULL with errno. */
char *fs_locate(const char *path, bool follow);

/* Like `mkdir -p` for the folders above a located path. Adds those that it makes to `made`. */
int fs_make_parents(const char *place, struct strv *made);
void fs_unmake(const struct strv *made);

/* The closest folder above a located path that exists. */
NEVER_NULL char *fs_nearest_folder(const char *place);

int fs_rename(const char *from, const char *to, bool replace);
bool fs_is_mount(const char *place);

/* Fails unless the mode is a regular file's. */
int fs_require_file(mode_t mode, const char *verb, const char *path, struct error *err);

/* Opens a regular file for reading, and never a FIFO or a device. */
int fs_open_file(const char *path, struct stat *info, struct error *err);

/* look.c */
int fs_tell_entry(struct fs_call *call, const char *path);
int fs_read(struct fs_call *call);
int fs_stat(struct fs_call *call);
int fs_list(struct fs_call *call);

/* change.c */
int fs_write(struct fs_call *call);
int fs_mkdir(struct fs_call *call);
int fs_remove(struct fs_call *call);

/* move.c, patch.c, watch.c */
int fs_move(struct fs_call *call);
int fs_patch(struct fs_call *call);
int fs_watch(struct fs_call *call);
