/* Reads, copies, names and closes descriptors. */
#include "helper.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A name for the very file that fd holds, for calls that take only a path. */
struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* Reads fd to its end and closes it. A NUL follows the data. */
char *fd_read_all(int fd, size_t limit, size_t *size, const char *option)
{
    char *data = NULL;
    size_t used = 0, room = 0;
    for (;;) {
        if (used == room) {
            room = room ? 2 * room : 8192;
            data = realloc(data, room);
            if (!data)
                fail("out of memory");
        }
        int got = MUST(read(fd, data + used, room - used), "%s: cannot read %d", option, fd);
        if (got == 0)
            break;
        used += (size_t)got;
        if (used > limit)
            fail("%s: more than %zu bytes", option, limit);
    }
    close(fd);
    data[used] = '\0';
    *size = used;
    return data;
}

void fd_copy(int from, int to, const char *name)
{
    char block[16384];
    int got;
    while ((got = MUST(read(from, block, sizeof block), "cannot read the data for %s", name)))
        for (int done = 0; done < got;)
            done += MUST(write(to, block + done, (size_t)(got - done)), "cannot write %s", name);
}

/* Closes all but the standard descriptors and those in keep. */
void fd_close_others(const int *keep, size_t count)
{
    for (unsigned first = STDERR_FILENO + 1, next = 0; next != UINT_MAX; first = next + 1) {
        next = UINT_MAX;
        for (size_t i = 0; i < count; i++)
            if ((unsigned)keep[i] >= first && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        if (next > first)
            MUST(syscall(SYS_close_range, first, next - 1, 0), "cannot close descriptors");
    }
}

/* Fills closed standard descriptors until exec, so that no message lands in a file of ours. */
void fd_reserve_standard(void)
{
    int fd;
    do
        fd = MUST(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot reserve a descriptor");
    while (fd <= STDERR_FILENO);
    close(fd);
}
