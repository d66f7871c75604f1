/* The command line as a front end: its parsed arguments, which every command is given. A command
 * turns them into a request, calls an operation, and prints the result. */
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "ops/context.h"

struct cli {
    const struct command *commands; /* the whole table */
    const struct command *command;

    const char *flags[FLAG_COUNT]; /* NULL if not given, and "" if given without a value */
    struct strv words;             /* the operands */
    struct strv rest;              /* what follows --, for the agent */

    struct op_context op; /* with the policy options from the command line */
    struct error err;     /* why a command has returned -1 */
};

/* Returns the word at this index, or NULL if there are not that many. */
const char *cli_operand(const struct cli *cli, size_t index);

/* Gives the box that the command line names, by its operand or with -b; or NULL. Fails if it has
 * both. */
int cli_box_name(struct cli *cli, const char **name);

/* Marks the error that a lower layer has set as a mistake in the command line, and returns -1. */
int cli_blame_usage(struct cli *cli);

/* Whether standard input and output are both a terminal. */
bool cli_has_terminal(void);
