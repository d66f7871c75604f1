/* Whole reads and writes on descriptors, and the clock that time-outs use. Failures set errno. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

/* Both wait where the descriptor would block, whatever its flags. */
int io_write_all(int fd, const void *data, size_t len);

/* Appends everything up to the end of input; fails with EFBIG past `cap` bytes. */
int io_read_all(int fd, size_t cap, struct buf *out);

/* Waits for poll(2) events: 1 when ready, 0 after `timeout_ms` (negative: no limit), or -1. */
int io_wait(int fd, short events, int timeout_ms);

int io_set_blocking(int fd, bool blocking);

/* An anonymous file that holds `data`, positioned at its start. */
int io_memory_file(const void *data, size_t len);

/* Closes every descriptor from `first` up. */
void io_close_from(int first);

/* Opens /dev/null on each closed standard descriptor, so that no later file lands there. */
int io_fill_standard(void);

int64_t io_clock_ms(void);
