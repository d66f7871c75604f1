/* The old names of ops/changes/run_snapshot.h and writers.h. See legacy_changes.c. */
#pragma once

#include "cli/workspace.h"
#include "ops/changes/run_snapshot.h"
#include "ops/changes/writers.h"

int cmd_snapshot_restore(struct cli *cli);

void boxes_await_restore(struct cli *cli, int busy, enum busy_role role, const struct strv *paths);
int run_snapshot_begin(struct cli *cli, const char *project, const struct policy *policy, int *busy,
                       struct run_snapshot *run);
int run_snapshot_end(struct cli *cli, const char *project, struct run_snapshot *run, int status);
