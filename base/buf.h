/* A growable run of bytes. Zero is empty; once it holds anything, a NUL follows the bytes. */
#pragma once

#include "base/mem.h"

struct buf {
    char *data;
    size_t len;
    size_t capacity;
};

#define autobuf CLEANUP(buf_free)

/* Makes room for `more` bytes and returns where they go; buf_commit counts them in. */
NEVER_NULL char *buf_reserve(struct buf *buf, size_t more);
void buf_commit(struct buf *buf, size_t len);

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char c);
PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);

/* Removes bytes from the front, or cuts the end off. Both keep the allocation. */
void buf_drop(struct buf *buf, size_t len);
void buf_truncate(struct buf *buf, size_t len);

NEVER_NULL const char *buf_text(const struct buf *buf);

/* Hands the bytes over as a string and leaves the buffer empty. */
NEVER_NULL char *buf_take(struct buf *buf);
void buf_free(struct buf *buf);
