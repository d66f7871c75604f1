/* What sets the agent apart from other jobs: its terminal, and its entries in the box's record. */
#pragma once

#include "programs/supervisor/job.h"

/* Makes a job that has just been launched the box's agent, and forgets what the last agent has
 * left. Takes over `redactor`, which may be NULL. */
void agent_job_begin(struct job *job, const struct policy *flags, struct redactor *redactor);

/* Call this when the agent has started. Takes over the master of its PTY. */
void agent_job_open_terminal(struct job *job, int master);

/* Call this when the agent's command has ended. Its last screen is saved later. */
void agent_job_end(struct job *job);
