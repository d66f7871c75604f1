/* The old home of cli/commands/changes.h, and a wrapper from legacy_changes.c. */
#pragma once

#include "cli/cli.h"

int cmd_snapshot_create(struct cli *cli);
int cmd_snapshot_list(struct cli *cli);
int cmd_snapshot_rm(struct cli *cli);
int cmd_snapshot_clean(struct cli *cli);
int cmd_snapshot_export(struct cli *cli);
int cmd_snapshot_import(struct cli *cli);

void snapshots_add_names(struct cli *line, struct strv *found);
