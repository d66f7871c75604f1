/* box fs: files as the box sees them. */
#include "cli/cli.h"

int cmd_fs(struct cli *cli)
{
    return fail(&cli->err, "this build has no `box fs`");
}
