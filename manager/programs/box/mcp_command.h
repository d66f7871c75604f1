/* box mcp: hands over from the command line to the MCP front end. It is here and not in cli/,
 * because no front end may include another. */
#pragma once

#include "cli/cli.h"

int cmd_mcp(struct cli *cli);
