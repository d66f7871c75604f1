/* Reads, copies, names and closes descriptors. */
#include "helper.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY = 8192,
    COPY_BLOCK_SIZE = 16384
};

struct fd_path fd_path(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

char *fd_read_all(int fd, size_t limit, size_t *size, const char *option)
{
    char *data = NULL;
    size_t capacity = 0;
    size_t used = 0;

    for (;;) {
        if (used == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
            data = realloc(data, capacity);
            if (!data)
                fail("out of memory");
        }

        ssize_t got = read(fd, data + used, capacity - used);
        if (got < 0)
            fail_errno("%s: cannot read %d", option, fd);
        if (got == 0)
            break;

        used += (size_t)got;
        if (used > limit)
            fail("%s: more than %zu bytes", option, limit);
    }
    close(fd);

    /* The last read had room for at least one byte and got none, so the NUL fits. */
    data[used] = '\0';
    *size = used;
    return data;
}

void fd_copy(int from, int to, const char *name)
{
    char block[COPY_BLOCK_SIZE];

    for (;;) {
        ssize_t got = read(from, block, sizeof(block));
        if (got < 0)
            fail_errno("cannot read the data for %s", name);
        if (got == 0)
            return;

        ssize_t done = 0;
        while (done < got) {
            ssize_t written = write(to, block + done, (size_t)(got - done));
            if (written < 0)
                fail_errno("cannot write %s", name);
            done += written;
        }
    }
}

/* Returns the lowest descriptor in `keep` from `first` up, or UINT_MAX if there is none. */
static unsigned next_kept(const int *keep, size_t count, unsigned first)
{
    unsigned lowest = UINT_MAX;

    for (size_t i = 0; i < count; i++) {
        if (keep[i] < 0)
            continue;

        unsigned fd = (unsigned)keep[i];
        if (fd >= first && fd < lowest)
            lowest = fd;
    }
    return lowest;
}

void fd_close_others(const int *keep, size_t count)
{
    unsigned first = STDERR_FILENO + 1;

    /* Close the gap below each kept descriptor, and at last everything above them. */
    for (;;) {
        unsigned kept = next_kept(keep, count, first);
        if (kept > first) {
            if (syscall(SYS_close_range, first, kept - 1, 0) < 0)
                fail_errno("cannot close descriptors");
        }

        if (kept == UINT_MAX)
            return;
        first = kept + 1;
    }
}

void fd_reserve_standard(void)
{
    /* A new descriptor gets the lowest free number. An eventfd serves, as it needs no path. */
    for (;;) {
        int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (fd < 0)
            fail_errno("cannot reserve a descriptor");

        if (fd > STDERR_FILENO) {
            close(fd);
            return;
        }
    }
}
