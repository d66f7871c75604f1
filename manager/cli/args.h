/* From argv to a struct cli. Options may stand anywhere, also before the command's name. */
#pragma once

#include "cli/commands.h"

int args_parse(struct cli *cli, char **argv);
bool args_takes_option(const struct command *command, enum option_id id);
bool args_takes_flag(const struct command *command, int id);

/* Its place in cli->words. */
size_t args_first_operand(const struct command *command);
