#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int io_wait(int fd, short events, int timeout_ms)
{
    int64_t deadline = io_clock_ms() + timeout_ms;
    for (;;) {
        int ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, timeout_ms);
        if (ready >= 0 || errno != EINTR)
            return ready;
        if (timeout_ms > 0) {
            int64_t left = deadline - io_clock_ms();
            timeout_ms = left > 0 ? (int)left : 0;
        }
    }
}

static bool can_retry(int fd, short events)
{
    return errno == EINTR || (errno == EAGAIN && io_wait(fd, events, -1) > 0);
}

int io_write_all(int fd, const void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = write(fd, (const char *)data + done, len - done);
        if (n >= 0)
            done += (size_t)n;
        else if (!can_retry(fd, POLLOUT))
            return -1;
    }
    return 0;
}

int io_read_all(int fd, size_t cap, struct buf *out)
{
    size_t start = out->len;
    for (size_t step = 2048;;) {
        ssize_t n = read(fd, buf_reserve(out, step), step);
        if (n == 0)
            return 0;
        if (n < 0 && can_retry(fd, POLLIN))
            continue;
        if (n > 0) {
            buf_commit(out, (size_t)n);
            if ((size_t)n == step && step < (1u << 20))
                step *= 4;
            if (out->len - start <= cap)
                continue;
            errno = EFBIG;
        }
        buf_truncate(out, start);
        return -1;
    }
}

int io_set_blocking(int fd, bool blocking)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0)
        return -1;
    return fcntl(fd, F_SETFL, blocking ? flags & ~O_NONBLOCK : flags | O_NONBLOCK);
}

int io_memory_file(const void *data, size_t len)
{
    autoclose int fd = memfd_create("box", MFD_CLOEXEC);
    if (fd < 0 || io_write_all(fd, data, len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return fd_take(&fd);
}

void io_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    /* Some container filters predate close_range. */
    for (long fd = first, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++)
        close((int)fd);
}

int io_fill_standard(void)
{
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) // NOLINT: stays open
            return -1;
    return 0;
}

int64_t io_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
