/* Opening, reading, writing and listing files relative to a directory descriptor.
 *
 * A box can write to many of the places that these functions visit. So they follow no symbolic link
 * in any component of `name`, but fail with ELOOP, and they never block on a FIFO. Only the
 * `_trusted` ones follow links: they are for paths that the user controls.
 *
 * A function that returns an int gives -1 and sets errno on failure. Descriptors are CLOEXEC. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"
#include "base/tree.h"

#include <stdint.h>
#include <sys/types.h>

/* Like openat(2). The descriptor is non-blocking. */
int file_open(int dir, const char *name, int flags, mode_t mode);

/* Like fchmod(2), but only a directory gets the setuid and setgid bits. `fd` may be O_PATH. */
int file_set_safe_mode(int fd, mode_t mode);

/* Appends the contents of a regular file to `out`. Fails with EFBIG if it has more than `cap`
 * bytes, with EISDIR for a directory, and with EINVAL for any other type of file. */
int file_read(int dir, const char *name, size_t cap, struct buf *out);
int file_read_trusted(const char *path, size_t cap, struct buf *out);

/* Replaces `name`, a single component, atomically. With `durable`, the data is synced first, so
 * that a power cut cannot leave an empty file. Writers of the same name must hold a lock. */
int file_replace(int dir, const char *name, const void *data, size_t len, bool durable);

/* Creates `name` so that it appears with its text in one step. Returns it open, with an exclusive
 * flock(2). This needs O_TMPFILE, which not every file system has. */
int file_create_whole(int dir, const char *name, const char *text);

/* Returns the target of the symbolic link `name`, or NULL with errno. */
char *file_link_text(int dir, const char *name);

/* Opens a directory for reading. */
int dir_open(int dir, const char *name);

/* Opens a directory, first creating each missing component with mode 0700, like `mkdir -p`. */
int dir_ensure(int dir, const char *name);
int dir_ensure_trusted(const char *path);

/* Appends the names in an open directory, sorted and without `.` and `..`. Fails with EFBIG if
 * there are more than `cap`. */
int dir_list(int dir, size_t cap, struct strv *names);

/* The same for the directory `path` in `dir`. */
int dir_list_at(int dir, const char *path, size_t cap, struct strv *names);

struct dir_entry {
    char *name;
    unsigned char type; /* d_type, which may be DT_UNKNOWN */
};

/* The entries of a directory, without `.` and `..`. A zeroed struct is empty. */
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
