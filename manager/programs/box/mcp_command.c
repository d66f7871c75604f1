#include "programs/box/mcp_command.h"

#include "mcp/server.h"

int cmd_mcp(struct cli *cli)
{
    struct serve_request request = {
        .box = cli->flags[FLAG_BOX],
        .folder = cli_operand(cli, 0),
        .force = cli->flags[FLAG_FORCE],
    };

    if (op_refuse_restore(&cli->op, &cli->err) < 0)
        return -1;
    if (request.box && request.folder)
        return fail_usage(&cli->err, "the box is named twice; keep -b or '%s'", request.folder);

    return mcp_serve(&cli->op, &request, &cli->err);
}
