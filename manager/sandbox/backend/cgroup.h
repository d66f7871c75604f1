/* A cgroup v2 for one job, as a hard ceiling, where the user has been given a part of the tree.
 *
 * The job's owner makes it outside the box, and sends the keeper a few of its files, open. */
#pragma once

#include "base/error.h"
#include "session/protocol/job_spec.h"
#include "session/protocol/messages.h"

#define CGROUP_FIX \
    "as an ordinary user on a host with cgroup v2, start box with `systemd-run --user --scope " \
    "box`"

/* The folder in which the jobs of a process in the cgroup `own` can have theirs, in the tree that
 * is mounted at `root`. NULL with the reason. */
char *cgroup_choose_parent(const char *root, const char *own, struct error *err);

/* The same for the caller. */
char *cgroup_find_parent(struct error *err);

/* Returns 1 with `files` open; 0 if the job needs no cgroup, or can do without; or -1. */
int cgroup_make(int64_t job, const struct job_settings *settings, int files[CGROUP_FILES],
                struct error *err);
void cgroup_close(int files[CGROUP_FILES]);

/* Ends whatever is left in the cgroup that this process has made for the job, and removes it. */
void cgroup_remove(int64_t job);
