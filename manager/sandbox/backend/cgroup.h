/* A cgroup v2 for one job, which makes its limits on memory and processes hard ones. That needs a
 * part of the cgroup tree that is delegated to the user.
 *
 * The job's owner makes the cgroup outside the box, and sends the job's keeper a few of its files,
 * already open. */
#pragma once

#include "base/error.h"
#include "session/protocol/job_spec.h"
#include "session/protocol/messages.h"

#define CGROUP_FIX \
    "as an ordinary user on a host with cgroup v2, start box with `systemd-run --user --scope " \
    "box`"

/* Returns the folder in which a process of the cgroup `own` can make cgroups for its jobs, in the
 * tree that is mounted at `root`. Returns NULL, with the reason, if there is none. */
char *cgroup_choose_parent(const char *root, const char *own, struct error *err);

/* The same for this process, in the system's tree. */
char *cgroup_find_parent(struct error *err);

/* Returns 1 with `files` open; 0 if the job needs no cgroup, or can do without one; or -1. */
int cgroup_make(int64_t job, const struct job_settings *settings, int files[CGROUP_FILES],
                struct error *err);
void cgroup_close(int files[CGROUP_FILES]);

/* Kills whatever is left in the cgroup that this process has made for the job, and removes it. */
void cgroup_remove(int64_t job);
