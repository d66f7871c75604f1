/* The old names of ops/changes, for callers that still pass a struct cli. See legacy_changes.c. */
#pragma once

#include "cli/cli.h"
#include "ops/changes/workspace.h"

int workspace_open(struct cli *cli, enum store_access access, struct workspace *workspace);
int workspace_policy(struct cli *cli, const char *project, const struct record *record,
                     struct policy *policy);
int workspace_snapshot(struct cli *cli, struct workspace *workspace, enum snapshot_kind kind,
                       const char *name, struct snapshot *snapshot);
int workspace_before_job(struct cli *cli, const struct record *record,
                         const struct running_box *box, bool is_idle);
int workspace_refuse_restore(struct cli *cli);

/* progress.c: one line on standard error, once the work has taken half a second. */
struct progress *progress_begin(void);
void progress_end(void);
