/* The table of box's commands, which drives the parser, the help and the completions. */
#pragma once

#include "cli/command.h"

extern const struct command command_table[];
