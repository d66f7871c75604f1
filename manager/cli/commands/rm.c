/* box rm: deletes a box, but never its project. */
#include "cli/commands/commands.h"

#include "ops/boxes/remove.h"

int cmd_rm(struct cli *cli)
{
    struct remove_request request = {.force = cli->flags[FLAG_FORCE] != NULL};
    if (cli_box_name(cli, &request.box) < 0)
        return -1;

    autoremoveresult struct remove_result result = {0};
    if (op_remove(&cli->op, &request, &result, &cli->err) < 0)
        return -1;

    say("deleted the box %s", result.box_name);
    return 0;
}
