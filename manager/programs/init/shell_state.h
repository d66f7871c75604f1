/* The directory and the variables that `box exec --session` keeps from one call to the next.
 *
 * The job's command runs in a shell. As that exits, it runs `box-init --dump-state`, which writes
 * the shell's state to a file named after the keeper. The keeper then saves what has changed. */
#pragma once

#include "session/protocol/job_spec.h"

#include <sys/types.h>

/* Applies the session's saved state to `spec`, and wraps its command in such a shell. Returns false
 * if a newer version of box has written the state. */
bool shell_state_restore(struct job_spec *spec, pid_t keeper);

/* Writes this process's directory and environment to `file`. Returns an exit status. */
int shell_state_dump(const char *file);

/* Saves how the dump differs from the spec's own environment. Does nothing without a dump. */
void shell_state_save(const struct job_spec *spec, pid_t keeper);
