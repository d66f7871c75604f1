/* The old way to op_diff, for callers that still pass a struct cli. See legacy_changes.c. */
#pragma once

#include "cli/cli.h"

/* box snapshot diff [ID [ID]]; the first of cli->words is the subcommand. */
int cmd_snapshot_diff(struct cli *cli);

struct diff_filter {
    bool (*shows)(const char *path, const void *data); /* the path is as a catalog has it */
    const void *data;
};

/* Prints some of the changes since a snapshot. A patch is then one to be read, not applied. */
int diff_since(struct cli *cli, const char *from, const struct diff_filter *filter);
