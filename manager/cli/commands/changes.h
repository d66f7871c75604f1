/* The subcommands of `box snapshot`. In each, the first of cli->words is the subcommand. */
#pragma once

#include "cli/cli.h"

int cmd_snapshot_create(struct cli *cli);
int cmd_snapshot_list(struct cli *cli);
int cmd_snapshot_export(struct cli *cli);
int cmd_snapshot_import(struct cli *cli);
int cmd_snapshot_rm(struct cli *cli);
int cmd_snapshot_clean(struct cli *cli);
int cmd_snapshot_diff(struct cli *cli);
int cmd_snapshot_restore(struct cli *cli);
