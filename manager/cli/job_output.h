/* How the command line presents the end of a job. */
#pragma once

#include "ops/start/job.h"

/* Finishes a command that has run a job in the foreground. `status` is what its operation has
 * returned. Prints the result if `as_json`, and returns as a command does. */
int job_finish_command(int status, struct job_result *result, bool as_json);

/* For a job that has ended elsewhere: says why box has ended it, if it has. */
void job_say_limit(const struct job_ending *ending);

/* The exit status that stands for a job's end. */
int job_exit_status(const struct job_ending *ending);
