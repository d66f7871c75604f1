/* From a plan to a running helper. */
#pragma once

#include "sandbox/plan/plan.h"

#include <sys/types.h>

/* All that the helper is started with. It can be handed to another process to start. */
struct launch {
    struct strv argv;
    int *fds; /* they become the helper's descriptors from LAUNCH_FIRST_FD up */
    size_t fd_count;
};

enum {
    LAUNCH_FIRST_FD = 5
};

#define autolaunch CLEANUP(launch_free)

/* With `once`, init runs a single job and the box ends with it. */
int sandbox_prepare(const struct plan *plan, bool once, struct launch *launch, struct error *err);

/* The helper's command line with its options written out, as `--dry-run` shows it. */
void sandbox_describe(const struct plan *plan, bool once, struct strv *argv);

void launch_free(struct launch *launch);

struct sandbox {
    pid_t helper;
    int control;    /* init's socket: closing it ends the box */
    int complaints; /* the helper's standard error */
    int outbox;     /* where init leaves descriptors for git/guard.h, before any job runs */
};

int sandbox_start(const struct launch *launch, struct sandbox *sandbox, struct error *err);

/* Why the box did not start, once `control` has closed. */
int sandbox_failure(const struct sandbox *sandbox, struct error *err);
