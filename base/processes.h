/* The process tree, from /proc. */
#pragma once

#include "base/mem.h"

#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid, parent, group;
    char state;
    uint64_t cpu_ms; /* its own, and that of the children it has reaped */
    uint64_t resident_kb;
    uint64_t threads;
};

struct processes {
    struct process *items;
    size_t count;
};

#define autoprocesses CLEANUP(processes_free)

/* Lists all that descend from `ancestor`, parents before their children. */
void processes_below(pid_t ancestor, struct processes *found);
void processes_free(struct processes *found);
