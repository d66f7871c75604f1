/* What the completions share with the parser. */
#pragma once

#include "cli/cli.h"

bool args_takes_flag(const struct command *command, int id);
