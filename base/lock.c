#include "base/lock.h"

#include "base/io.h"

#include <errno.h>
#include <unistd.h>

/* Most locks are held only briefly, so the pauses between attempts start short and then grow. */
enum {
    FIRST_PAUSE_US = 200,
    LONGEST_PAUSE_US = 2000
};

/* flock(2) has no timeout, so this polls. */
static int poll_for_lock(int fd, int operation, int timeout_ms)
{
    int64_t deadline = io_clock_ms() + timeout_ms;
    useconds_t pause_us = FIRST_PAUSE_US;

    while (flock(fd, operation | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || io_clock_ms() >= deadline)
            return -1;

        usleep(pause_us);
        if (pause_us < LONGEST_PAUSE_US)
            pause_us += FIRST_PAUSE_US;
    }
    return 0;
}

int lock_wait(int fd, int operation, int timeout_ms)
{
    if (timeout_ms >= 0)
        return poll_for_lock(fd, operation, timeout_ms);

    while (flock(fd, operation) < 0) {
        if (errno != EINTR)
            return -1;
    }
    return 0;
}
