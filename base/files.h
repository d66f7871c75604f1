/* Files and folders relative to a folder descriptor.
 *
 * A box can write to many of the places that these functions visit, so none of them follows a
 * link in any part of `name` (ELOOP), or blocks on a FIFO. Failures set errno. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"
#include "base/tree.h"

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

struct dir_entry {
    char *name;
    unsigned char type; /* d_type, which may be DT_UNKNOWN */
};

/* The entries of a directory, without `.` and `..`. Zero is empty. */
struct dir_listing {
    struct dir_entry *entries;
    size_t count;
    size_t capacity;
};

#define autolisting CLEANUP(dir_listing_free)

/* Fills an empty listing, in the file system's order. Fails with EFBIG past `cap` entries. */
int dir_read(int dir, size_t cap, struct dir_listing *listing);
void dir_listing_sort(struct dir_listing *listing);
void dir_listing_free(struct dir_listing *listing);
