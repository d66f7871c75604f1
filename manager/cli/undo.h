/* The commands that take a project back to a snapshot. */
#pragma once

#include "cli/cli.h"

/* `box snapshot restore ID [PATH...]`: the first word is "restore". */
int cmd_snapshot_restore(struct cli *cli);
