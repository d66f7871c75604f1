/* Measures a job's processor time, memory and number of processes against its limits. It works
 * through /proc, and also reads the counters of the job's cgroup if there is one. */
#pragma once

#include "programs/init/memory.h"
#include "session/protocol/messages.h"

enum {
    NO_DEADLINE = -1,
    WATCHER_CANNOT_MEASURE = -1,
};

struct watcher {
    const struct job_settings *settings;
    int cgroup[CGROUP_FILES]; /* all -1 if the job has none */
    uint64_t nproc_limit;     /* for RLIMIT_NPROC, or 0 */
    int64_t next_check_at;    /* by io_clock_ms; NO_DEADLINE if there is nothing to watch */

    struct unowned_memory unowned;
    struct processes processes; /* as of the last check, sorted by id */
    uint64_t exited_cpu_ms;     /* the sum of what each exited process had used when last seen */
};

static inline bool watcher_has_cgroup(const struct watcher *watcher)
{
    return watcher->cgroup[CGROUP_PROCS] >= 0;
}

/* Call this before the job starts, with `cgroup` filled in and the rest zero. */
void watcher_init(struct watcher *watcher, const struct job_spec *spec);

/* For the child that becomes the job. Joins the cgroup, and sets resource limits that hold if the
 * watcher is too slow. Fails with errno. */
int watcher_apply_limits(const struct watcher *watcher);

/* Measures the job and sets `next_check_at`. Returns the enum job_limit that the job has exceeded,
 * LIMIT_NONE, or WATCHER_CANNOT_MEASURE if /proc can no longer be read. */
int watcher_check(struct watcher *watcher);
