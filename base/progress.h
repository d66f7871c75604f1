/* How long work tells whoever waits for it how far it is. */
#pragma once

#include <stdint.h>

struct progress {
    /* Called often, never from two threads at once. `total_bytes` is 0 while it is unknown. */
    void (*show)(struct progress *progress, const char *doing, uint64_t files, uint64_t bytes,
                 uint64_t total_bytes);
};

static inline void progress_tell(struct progress *progress, const char *doing, uint64_t files,
                                 uint64_t bytes, uint64_t total_bytes)
{
    if (progress)
        progress->show(progress, doing, files, bytes, total_bytes);
}
