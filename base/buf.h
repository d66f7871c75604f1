/* A growable byte buffer.
 *
 * A zeroed struct is an empty buffer. Once it holds anything, a NUL follows the bytes. */
#pragma once

#include "base/mem.h"

struct buf {
    char *data; /* NULL until something is added */
    size_t len;
    size_t capacity;
};

#define autobuf CLEANUP(buf_free)

/* For writing into the buffer directly, as with read(2). buf_reserve makes room for `more` bytes
 * and returns where they go. buf_commit then adds the `len` bytes that were written there. */
NEVER_NULL char *buf_reserve(struct buf *buf, size_t more);
void buf_commit(struct buf *buf, size_t len);

/* Each of these appends to the buffer. */
void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char c);
PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);

/* Removes the first `len` bytes, and keeps the allocation. */
void buf_drop(struct buf *buf, size_t len);

/* Removes everything after the first `len` bytes, and keeps the allocation. */
void buf_truncate(struct buf *buf, size_t len);

/* Returns the bytes as a string, which is "" for an empty buffer. */
NEVER_NULL const char *buf_text(const struct buf *buf);

/* Returns the bytes as a string that the caller frees, and leaves the buffer empty. */
NEVER_NULL char *buf_take(struct buf *buf);

void buf_free(struct buf *buf);
