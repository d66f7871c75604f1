/* A lasting box, opened for one job. */
#pragma once

#include "cli/cli.h"
#include "session/guard/guard.h"

struct job_box {
    struct record record;
    struct client client;
    struct policy policy; /* the running box's, and the flags */
    struct job_spec spec; /* all but its command */
};

#define autojobbox CLEANUP(job_box_free)

/* Finds the box, takes the call through the guards, starts the box if need be, and takes the
 * snapshot of --snapshot. Fills in the call's `box` and `client`. */
int job_box_open(struct cli *cli, struct guard_call call, struct job_box *box);
void job_box_free(struct job_box *box);
