/* box diff: what changed since a snapshot. */
#include "cli/cli.h"

int cmd_diff(struct cli *cli)
{
    return fail(&cli->err, "this build has no snapshot store");
}
