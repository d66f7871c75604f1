/* What `box snapshot` takes from `box diff`. */
#pragma once

#include "cli/cli.h"

/* box snapshot diff [ID [ID]]; the first of cli->words is the subcommand. */
int cmd_snapshot_diff(struct cli *cli);
