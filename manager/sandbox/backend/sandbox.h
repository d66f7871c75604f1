/* Starting the processes of a box, from the command line that its backend has prepared. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#include <sys/types.h>

enum box_lifetime {
    BOX_LASTING,   /* has a record and a supervisor, and runs any number of jobs */
    BOX_THROWAWAY, /* runs one job, and ends with it */
};

/* All that is needed to start a box. It can be handed to another process, which then starts it. */
struct launch {
    struct strv argv;
    int *fds; /* they become the child's descriptors from LAUNCH_FIRST_FD up */
    size_t fd_count;
};

enum {
    LAUNCH_FIRST_FD = 4 /* after the standard streams and init's socket */
};

#define autolaunch CLEANUP(launch_free)

void launch_free(struct launch *launch);

/* A box that has been started. The caller closes the descriptors and reaps the helper. */
struct sandbox {
    pid_t helper;
    int control;   /* init's socket: closing it ends the box */
    int stderr_fd; /* the standard error of the helper and of init */
};

/* Returns once the helper runs. It builds the box while the caller goes on. */
int sandbox_start(const struct launch *launch, struct sandbox *sandbox, struct error *err);

/* Call it once `control` has closed: sets `err` to why the box did not start, and returns -1. */
int sandbox_failure(const struct sandbox *sandbox, struct error *err);
