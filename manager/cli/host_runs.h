/* The old names of ops/changes/hostruns_report.h. See legacy_changes.c. */
#pragma once

#include "cli/cli.h"
#include "ops/changes/hostruns_report.h"

#define BEFORE_AGENT HOSTRUNS_BEFORE_AGENT
#define BEFORE_JOB HOSTRUNS_BEFORE_JOB
#define AFTER_JOB HOSTRUNS_AFTER_JOB
#define AFTER_RUN HOSTRUNS_AFTER_RUN

int host_runs_begin(struct cli *cli, const char *project, struct hostruns *watch);
void host_runs_end(struct cli *cli, struct hostruns *watch);
int host_runs_tell(struct cli *cli, const struct record *record, enum hostruns_moment moment,
                   int status);
