/* Tells the user of new and changed files that the host would run, and how to see and revert each.
 */
#pragma once

#include "cli/cli.h"
#include "project/hostruns/hostruns.h"

/* For `box run`: before its command, and after the last process of its box. `project` may be NULL.
 */
int host_runs_begin(struct cli *cli, const char *project, struct hostruns *watch);
void host_runs_end(struct cli *cli, struct hostruns *watch);

enum host_runs_moment {
    BEFORE_AGENT, /* a new snapshot is about to take the place of the last */
    BEFORE_JOB,   /* only of a box that has ended */
    AFTER_JOB,    /* only where the look is quick; the end of the run tells it again */
    AFTER_RUN,
};

/* For a lasting box, after its supervisor's news. Returns `status`. */
int host_runs_tell(struct cli *cli, const struct record *record, enum host_runs_moment moment,
                   int status);
