/* The helper keeps what --args reads until it exits, whether or not an option points into it. */
#include <stddef.h>

void __lsan_ignore_object(const void *pointer);
char *__real_fd_read_all(int fd, size_t limit, size_t *size, const char *option);
char *__wrap_fd_read_all(int fd, size_t limit, size_t *size, const char *option);

char *__wrap_fd_read_all(int fd, size_t limit, size_t *size, const char *option)
{
    char *data = __real_fd_read_all(fd, limit, size, option);
    __lsan_ignore_object(data);
    return data;
}
