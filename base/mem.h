/* Allocation that cannot fail, and variables that release what they hold at the end of their scope.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Calls `function` with the variable's address when the variable goes out of scope. Each type that
 * owns something has an `auto...` macro made from this, as in `autofree char *path = ...`. */
#define CLEANUP(function) __attribute__((cleanup(function), unused))

#define autofree CLEANUP(mem_free)
#define autoclose CLEANUP(fd_close)

/* Evaluates to the pointer and sets the variable to NULL, so that its cleanup frees nothing. */
#define TAKE(pointer) \
    __extension__({ \
        __auto_type taken_ = (pointer); \
        (pointer) = NULL; \
        taken_; \
    })

/* These end the process when memory runs out. Every input has a size limit, so no input can cause
 * that. xalloc zeroes the memory; xresize is like reallocarray(3), and xformat like asprintf(3). */
NEVER_NULL void *xalloc(size_t size);
NEVER_NULL void *xresize(void *array, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t len);
NEVER_NULL PRINTF(1, 2) char *xformat(const char *format, ...);
NEVER_NULL PRINTF(1, 0) char *xvformat(const char *format, va_list args);

/* Prints "out of memory" and ends the process. */
_Noreturn void mem_exhausted(void);

/* Frees the pointer at this address, and sets it to NULL. */
void mem_free(void *pointer_to_pointer);

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

/* Returns *fd and sets it to -1, so that its cleanup closes nothing. */
int fd_take(int *fd);

struct fd_path {
    char text[32];
};

/* Returns /proc/self/fd/N, for the many calls that refuse a descriptor opened with O_PATH. */
struct fd_path fd_path(int fd);
