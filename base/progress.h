/* A callback through which a long operation reports its progress. */
#pragma once

#include <stdint.h>

struct progress {
    /* Called often, but never from two threads at once. `doing` names the current step, and
     * `total_bytes` is 0 while the total is unknown. */
    void (*show)(struct progress *progress, const char *doing, uint64_t files, uint64_t bytes,
                 uint64_t total_bytes);
};

/* Calls `show`, unless `progress` is NULL. */
static inline void progress_report(struct progress *progress, const char *doing, uint64_t files,
                                   uint64_t bytes, uint64_t total_bytes)
{
    if (progress)
        progress->show(progress, doing, files, bytes, total_bytes);
}
