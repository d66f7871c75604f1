/* Waiting for an flock(2) lock. */
#pragma once

#include <sys/file.h>

enum {
    LOCK_NO_TIMEOUT = -1
};

/* Takes the lock on `fd`. `operation` is LOCK_SH or LOCK_EX.
 *
 * Waits for at most `timeout_ms`: 0 tries once, and LOCK_NO_TIMEOUT waits for ever. A signal does
 * not end the wait. Use a timeout whenever a box, or a process that may be stopped, can hold the
 * lock.
 *
 * Returns 0, or -1 with errno. That is EWOULDBLOCK (the same as EAGAIN) if the time ran out. */
int lock_wait(int fd, int operation, int timeout_ms);
