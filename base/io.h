/* Complete reads and writes on descriptors, and the clock that timeouts use.
 *
 * A function that returns an int gives -1 and sets errno on failure. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

/* Writes all of the data. Waits if need be, even if the descriptor is non-blocking. */
int io_write_all(int fd, const void *data, size_t len);

/* Appends everything up to the end of input, and waits likewise. Fails with EFBIG past `cap` bytes.
 * On failure, `out` is as it was. */
int io_read_all(int fd, size_t cap, struct buf *out);

/* Waits for poll(2) events. Returns 1 when ready, or 0 after `timeout_ms`. A negative timeout means
 * no limit. A signal does not end the wait. */
int io_wait(int fd, short events, int timeout_ms);

int io_set_blocking(int fd, bool blocking);

/* Returns an anonymous file that holds `data`, positioned at its start. */
int io_memory_file(const void *data, size_t len);

/* Closes every descriptor from `first` up. */
void io_close_from(int first);

/* Opens /dev/null on each closed standard descriptor, so that no later file gets its number. */
int io_fill_standard(void);

/* Returns the monotonic clock, in milliseconds. */
int64_t io_clock_ms(void);
