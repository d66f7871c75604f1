/* A keeper's watch over its job's processor time, memory and number of processes. */
#pragma once

#include "programs/init/memory.h"
#include "session/protocol/messages.h"

struct watcher {
    const struct job_settings *settings;
    int cgroup[CGROUP_FILES]; /* all -1 if the job has none */
    struct stores stores;
    struct processes seen; /* at the last look, by id */
    uint64_t departed_ms;  /* the processor time last seen of each process that has gone */
    uint64_t tasks_max;    /* for RLIMIT_NPROC, or 0 */
    int64_t look_at;       /* by io_clock_ms; negative if there is nothing to watch */
};

/* Before the job starts, with `cgroup` filled in. */
void watcher_begin(struct watcher *watcher, const struct job_spec *spec);

/* In the child that becomes the job: joins the cgroup, and sets the kernel's limits that hold
 * should the watcher be too slow. */
int watcher_enter(const struct watcher *watcher);

/* Returns the limit that the job has passed, if any, and sets `look_at`. -1 if the job has made
 * itself impossible to watch. */
int watcher_look(struct watcher *watcher);
