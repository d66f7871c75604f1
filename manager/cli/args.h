/* Parses argv into a struct cli. Options may stand anywhere, also before the command's name. */
#pragma once

#include "cli/cli.h"

/* `cli->command` is set even if this fails, since the command decides the exit status. */
int args_parse(struct cli *cli, const struct command *commands, char **argv);
