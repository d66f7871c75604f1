/* What the commands about jobs share. */
#pragma once

#include "cli/commands/commands.h"

/* Parses a job's number as the user has typed it. Fails with ERROR_USAGE. */
int parse_job_number(const char *word, int64_t *job, struct error *err);
