/* --status-fd: one JSON object that tells a program how the call has ended, where the exit status
 * cannot: a command may itself exit with 124 or 125. */
#pragma once

#include "cli/cli.h"

/* Takes the descriptor that the flag names, and keeps it from every child. */
int status_open(struct cli *cli);

void status_note_ending(const struct job_ending *ending);

/* A failure of box that the job has already told on its standard error. */
void status_note_failure(const struct error *err);
void status_note_unknown_key(const char *key);

/* `result` is what the command has returned. */
void status_write(const struct cli *cli, int result, int exit_code);
