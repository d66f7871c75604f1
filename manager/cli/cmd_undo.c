/* box undo: takes changes back. */
#include "cli/cli.h"

int cmd_undo(struct cli *cli)
{
    return fail(&cli->err, "this build has no snapshot store");
}
