/* Allocation that cannot fail, and scope-bound ownership of memory and descriptors. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function), unused))
#define PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
#define NEVER_NULL __attribute__((returns_nonnull))

#define autofree CLEANUP(mem_free)
#define autoclose CLEANUP(fd_close)

/* Moves a pointer out of a scope-bound variable. */
#define TAKE(pointer) \
    __extension__({ \
        __auto_type taken_ = (pointer); \
        (pointer) = NULL; \
        taken_; \
    })

/* Every input has a cap, so running out of memory is not the input's doing: these end the
 * process. xalloc zeroes. */
NEVER_NULL void *xalloc(size_t size);
NEVER_NULL void *xresize(void *array, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t len);
NEVER_NULL PRINTF(1, 2) char *xformat(const char *format, ...);
NEVER_NULL PRINTF(1, 0) char *xvformat(const char *format, va_list args);
_Noreturn void mem_exhausted(void);

void mem_free(void *pointer_to_pointer);

/* Closes *fd unless it is negative, sets it to -1 and keeps errno. */
void fd_close(int *fd);

/* Moves a descriptor out of a scope-bound variable. */
int fd_take(int *fd);

/* The descriptor's name in /proc, for the many calls that refuse one opened with O_PATH. */
struct fd_path {
    char text[32];
};

struct fd_path fd_path(int fd);
