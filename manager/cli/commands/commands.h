/* The function of each command. It returns the exit status, or -1 with `cli->err` set. */
#pragma once

#include "cli/cli.h"

/* Agents and jobs. */
int cmd_start(struct cli *cli);
int cmd_attach(struct cli *cli);
int cmd_run(struct cli *cli);
int cmd_exec(struct cli *cli);
int cmd_shell(struct cli *cli);
int cmd_fs(struct cli *cli);

/* The program itself. */
int cmd_menu(struct cli *cli);
int cmd_help(struct cli *cli);
int cmd_complete(struct cli *cli);

/* Opens the menu with an offer to create a box here, with the options of this command line. It
 * returns only if that fails. */
int menu_open_to_create(struct cli *cli);

/* Prints the help for --help. */
int help_for_command(const struct cli *cli);
