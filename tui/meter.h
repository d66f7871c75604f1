/* The processor time and memory of whole process trees, from one pass over /proc. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct meter_tree {
    pid_t root;
    uint64_t cpu_ms; /* so far, with that of the processes that have ended */
    uint64_t memory; /* resident bytes */
};

/* Fills in each tree from its `root`. One that is gone gets zeroes. */
void meter_read(struct meter_tree *trees, size_t count);
