/* How much memory a job uses. Pages of files on disk do not count: the kernel can drop them. */
#pragma once

#include "base/processes.h"
#include "session/protocol/job_spec.h"

/* Where a job can leave memory that no process holds: the box's tmpfs folders and System V
 * segments. These have no owner, so a job answers for all that they gain while it runs. */
struct stores {
    struct strv folders;
    bool segments;
    uint64_t lowest_kb;
};

void memory_find_stores(const struct job_spec *spec, struct stores *stores);

/* In KiB. Up to `limit_kb` it is a quick estimate that errs upward. */
uint64_t memory_used(const struct processes *tree, struct stores *stores, uint64_t limit_kb);
