#include "base/mem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_BOX_FAILED = 125 /* tells a failure of box from one of the command that it runs */
};

void mem_exhausted(void)
{
    fputs("box: out of memory\n", stderr);
    _exit(EXIT_BOX_FAILED);
}

static NEVER_NULL void *checked(void *pointer)
{
    if (!pointer)
        mem_exhausted();
    return pointer;
}

void *xalloc(size_t size)
{
    /* For zero bytes, calloc may return NULL. */
    if (size == 0)
        size = 1;
    return checked(calloc(1, size));
}

void *xresize(void *array, size_t count, size_t size)
{
    /* For zero items, reallocarray would free the array. */
    if (count == 0)
        count = 1;
    return checked(reallocarray(array, count, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
    return checked(strndup(text, len));
}

char *xvformat(const char *format, va_list args)
{
    char *text = NULL;

    if (vasprintf(&text, format, args) < 0)
        mem_exhausted();
    return checked(text);
}

char *xformat(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);
    return text;
}

void mem_free(void *pointer_to_pointer)
{
    void **pointer = pointer_to_pointer;

    free(*pointer);
    *pointer = NULL;
}

void fd_close(int *fd)
{
    int saved_errno = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

int fd_take(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}
