/* box snapshot: makes, lists and removes snapshots. */
#include "cli/cli.h"

int cmd_snapshot(struct cli *cli)
{
    return fail(&cli->err, "this build has no snapshot store");
}
