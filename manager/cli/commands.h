/* The commands, as the parser, the help and the completions know them. */
#pragma once

#include "cli/cli.h"

/* The first one is the start command, which has no name. A NULL `run` ends the table. */
extern const struct command command_table[];

/* With `parent` NULL these look at the commands, and else at its subcommands. */
const struct command *command_find(const struct command *parent, const char *word);
void command_list(const struct command *parent, struct strv *words);

int cmd_help(struct cli *cli);
int cmd_complete(struct cli *cli);

int help_command(const struct command *command);
