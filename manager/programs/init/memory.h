/* How much memory a job uses. Pages of files on disk do not count: the kernel can drop them. */
#pragma once

#include "base/processes.h"
#include "session/protocol/job_spec.h"

/* Memory that a job can fill although no process holds it: the box's tmpfs mounts and its System V
 * segments. Nothing tells whose it is, so a job is charged for all that it gains while the job
 * runs. Zero tracks nothing. */
struct unowned_memory {
    bool is_tracked;
    struct strv tmpfs_paths;
    uint64_t lowest_kb; /* the least that it has held since the job started */
};

/* Starts tracking. Call this before the job starts. */
void memory_track_unowned(const struct job_spec *spec, struct unowned_memory *unowned);

/* Returns what the processes in `tree` use. A result up to `limit_kb` may be a quick estimate that
 * errs upward; one above it has been measured precisely. */
uint64_t memory_used_kb(const struct processes *tree, struct unowned_memory *unowned,
                        uint64_t limit_kb);
