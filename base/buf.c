#include "base/buf.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 128,
    PRINTF_GUESS = 64 /* enough for most of what buf_printf formats */
};

char *buf_reserve(struct buf *buf, size_t more)
{
    /* This keeps the arithmetic below from overflowing. */
    if (more > SIZE_MAX / 4 - buf->len)
        mem_exhausted();

    size_t needed = buf->len + more + 1;
    if (buf->data && needed <= buf->capacity)
        return buf->data + buf->len;

    size_t capacity = buf->capacity * 2;
    if (capacity < FIRST_CAPACITY)
        capacity = FIRST_CAPACITY;
    if (capacity < needed)
        capacity = needed;

    buf->data = xresize(buf->data, capacity, 1);
    buf->capacity = capacity;
    buf->data[buf->len] = '\0';
    return buf->data + buf->len;
}

void buf_commit(struct buf *buf, size_t len)
{
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t len)
{
    if (len == 0)
        return;

    memcpy(buf_reserve(buf, len), data, len);
    buf_commit(buf, len);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char c)
{
    *buf_reserve(buf, 1) = c;
    buf_commit(buf, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    size_t room = PRINTF_GUESS;

    /* If the text does not fit, the first attempt tells how much room the second needs. */
    for (;;) {
        char *end = buf_reserve(buf, room);

        va_list args;
        va_start(args, format);
        int len = vsnprintf(end, room + 1, format, args);
        va_end(args);
        if (len < 0)
            mem_exhausted();

        if ((size_t)len <= room) {
            buf_commit(buf, (size_t)len);
            return;
        }
        room = (size_t)len;
    }
}

void buf_drop(struct buf *buf, size_t len)
{
    if (len >= buf->len) {
        buf_truncate(buf, 0);
        return;
    }

    /* The final NUL moves too. */
    memmove(buf->data, buf->data + len, buf->len - len + 1);
    buf->len -= len;
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len < buf->len) {
        buf->len = len;
        buf->data[len] = '\0';
    }
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    if (!buf->data)
        return xstrdup("");

    char *text = buf->data;
    *buf = (struct buf){0};
    return text;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
