#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Most inputs are small, so reads start small and grow while they keep being filled. */
enum {
    FIRST_READ_SIZE = 2048,
    READ_GROWTH = 4,
    READ_GROWTH_LIMIT = 1 << 20
};

int io_wait(int fd, short events, int timeout_ms)
{
    int64_t deadline = io_clock_ms() + timeout_ms;
    struct pollfd watched = {.fd = fd, .events = events};

    for (;;) {
        int ready = poll(&watched, 1, timeout_ms);
        if (ready >= 0 || errno != EINTR)
            return ready;

        /* After a signal, wait only for the time that is left. */
        if (timeout_ms > 0) {
            int64_t left = deadline - io_clock_ms();
            timeout_ms = left > 0 ? (int)left : 0;
        }
    }
}

/* Call this after a failed read or write. Returns true once that call is worth repeating. */
static bool wait_to_retry(int fd, short events)
{
    if (errno == EAGAIN)
        return io_wait(fd, events, -1) > 0;
    return errno == EINTR;
}

int io_write_all(int fd, const void *data, size_t len)
{
    const char *bytes = data;
    size_t done = 0;

    while (done < len) {
        ssize_t written = write(fd, bytes + done, len - done);
        if (written >= 0)
            done += (size_t)written;
        else if (!wait_to_retry(fd, POLLOUT))
            return -1;
    }
    return 0;
}

/* Like io_read_all, but leaves what it has read in `out` on failure. */
static int read_to_end(int fd, size_t cap, struct buf *out)
{
    size_t start = out->len;
    size_t read_size = FIRST_READ_SIZE;

    for (;;) {
        ssize_t got = read(fd, buf_reserve(out, read_size), read_size);
        if (got == 0)
            return 0;
        if (got < 0) {
            if (!wait_to_retry(fd, POLLIN))
                return -1;
            continue;
        }

        buf_commit(out, (size_t)got);
        if (out->len - start > cap) {
            errno = EFBIG;
            return -1;
        }

        if ((size_t)got == read_size && read_size < READ_GROWTH_LIMIT)
            read_size *= READ_GROWTH;
    }
}

int io_read_all(int fd, size_t cap, struct buf *out)
{
    size_t start = out->len;

    if (read_to_end(fd, cap, out) < 0) {
        buf_truncate(out, start);
        return -1;
    }
    return 0;
}

int io_set_blocking(int fd, bool blocking)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0)
        return -1;

    if (blocking)
        flags &= ~O_NONBLOCK;
    else
        flags |= O_NONBLOCK;
    return fcntl(fd, F_SETFL, flags);
}

int io_memory_file(const void *data, size_t len)
{
    autoclose int fd = memfd_create("box", MFD_CLOEXEC);
    if (fd < 0)
        return -1;

    if (io_write_all(fd, data, len) < 0)
        return -1;
    if (lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return fd_take(&fd);
}

void io_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;

    /* The seccomp filters of some containers are older than close_range, and deny it. */
    long limit = sysconf(_SC_OPEN_MAX);
    for (long fd = first; fd < limit; fd++)
        close((int)fd);
}

int io_fill_standard(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        bool is_open = fcntl(fd, F_GETFD) >= 0;
        if (is_open)
            continue;

        /* open takes the lowest free number, which is this one. */
        if (open("/dev/null", O_RDWR) != fd) // NOLINT: stays open
            return -1;
    }
    return 0;
}

int64_t io_clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
