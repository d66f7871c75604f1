/* Files and folders relative to a folder descriptor.
 *
 * A box can write to many of the places that these functions visit, so none of them follows a
 * link in any part of `name` (ELOOP), or blocks on a FIFO. Failures set errno. */
#pragma once

#include "base/strv.h"

#include "base/buf.h"

#include <stdint.h>
#include <sys/types.h>

/* openat(2) without links; CLOEXEC. */
int file_open(int dir, const char *name, int flags, mode_t mode);

/* Appends a regular file of at most `cap` bytes (else EFBIG; EINVAL for other kinds). */
int file_read(int dir, const char *name, size_t cap, struct buf *out);

/* The same for a path that the user controls, where links are welcome. */
int file_read_trusted(const char *path, size_t cap, struct buf *out);

/* Replaces `name`, a single component, atomically. `durable` also survives a power cut. */
int file_replace(int dir, const char *name, const void *data, size_t len, bool durable);

/* Makes `name` appear with its text in one step, and returns it open and under flock(2). Not every
 * file system can. */
int file_create_whole(int dir, const char *name, const char *text);

/* The text of the link `name`, or NULL. */
char *file_link_text(int dir, const char *name);

int dir_open(int dir, const char *name);

/* Opens a folder, first creating each missing part of `name` with mode 0700. */
int dir_ensure(int dir, const char *name);

/* Like `mkdir -p` with mode 0700, for a path that the user controls. */
int dir_ensure_trusted(const char *path);

/* Adds the names in a folder, sorted; EFBIG if there are more than `cap`. */
int dir_list(int dir, size_t cap, struct strv *names);

/* Likewise for the folder that dir_open finds. */
int dir_list_at(int dir, const char *path, size_t cap, struct strv *names);

/* Removes `name` and all below it, however deep and whatever its modes. A missing one is fine. */
int tree_remove(int dir, const char *name);

struct tree_usage {
    uint64_t bytes; /* on disk */
    uint64_t files;
};

/* Adds up `name` and all below it. Fails with ETIMEDOUT once io_clock_ms passes `deadline`. */
int tree_measure(int dir, const char *name, int64_t deadline, struct tree_usage *usage);
