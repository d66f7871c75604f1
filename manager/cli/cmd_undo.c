/* box undo: takes changes back. */
#include "cli/undo.h"

int cmd_undo(struct cli *cli)
{
    return fail(&cli->err, "this build has no snapshot store");
}

int cmd_snapshot_restore(struct cli *cli)
{
    return cmd_undo(cli);
}
