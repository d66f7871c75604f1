/* box mcp: serves a box to an MCP client. */
#include "cli/cli.h"

int cmd_mcp(struct cli *cli)
{
    return fail(&cli->err, "this build has no `box mcp`");
}
