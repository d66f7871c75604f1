/* Measures boxes in the background: the CPU and memory of those that run, and the size on disk of
 * those on the screen. */
#pragma once

#include "tui/listing.h"

enum {
    CPU_UNKNOWN = -1
};

struct measurements {
    int cpu_percent; /* of one core, or CPU_UNKNOWN */
    uint64_t memory; /* resident bytes, or 0 if unknown */
    uint64_t size;
    uint64_t sessions;
};

struct meter;

/* `wake_fd` is an eventfd for its workers. A meter lasts until the program ends. */
struct meter *meter_new(const struct listing *listing, int wake_fd);

/* Takes results in and starts what is due. Returns when the next sample is due, by io_clock_ms. */
int64_t meter_step(struct meter *meter);

/* Until a box's size has been measured, this gives the one from its summary. */
struct measurements meter_read(const struct meter *meter, const struct box_summary *box);
