/* The process tree, from /proc. */
#pragma once

#include "base/mem.h"

#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid, parent, group;
    char state;
    uint64_t started; /* in ticks; with the id, it tells one process from all others */
    uint64_t cpu_ms, reaped_cpu_ms; /* its own, and that of the children it has waited for */
    uint64_t threads;
    uint64_t memory; /* resident bytes */
};

struct processes {
    struct process *items;
    size_t count;
};

#define autoprocesses CLEANUP(processes_free)

/* Lists all that descend from `ancestor`, parents before their children. Fails if /proc
 * cannot be read, and then lists just ids of the caller's own children, if it is `ancestor`. */
int processes_below(pid_t ancestor, struct processes *found);
void processes_free(struct processes *found);

struct process_tree {
    pid_t root;
    uint64_t cpu_ms; /* so far, with that of the processes that have ended */
    uint64_t memory;
};

/* Fills in each tree from its `root`, in one pass over /proc. One that is gone gets zeroes. */
void processes_measure(struct process_tree *trees, size_t count);
