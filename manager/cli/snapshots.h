/* The parts of `box snapshot`. The first of cli->words is the subcommand. */
#pragma once

#include "cli/workspace.h"

/* cmd_snapshot.c */
int cmd_snapshot_create(struct cli *cli);
int cmd_snapshot_list(struct cli *cli);

/* Tells of a new snapshot, and gives scripts its number. */
int snapshots_report_new(const struct cli *cli, const char *verb, const struct snapshot *snapshot);

/* Adds the numbers and names of the snapshots, for a shell to complete. */
void snapshots_add_names(struct cli *line, struct strv *found);

/* cmd_snapshot_clean.c */
int cmd_snapshot_rm(struct cli *cli);
int cmd_snapshot_clean(struct cli *cli);

/* cmd_snapshot_tar.c */
int cmd_snapshot_export(struct cli *cli);
int cmd_snapshot_import(struct cli *cli);
