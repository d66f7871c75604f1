/* Follows a running job through its keeper's messages, tells the peers, and removes the job. */
#pragma once

#include "programs/supervisor/job.h"

/* Makes `socket` the link to the job's keeper, and takes it over. */
void job_events_connect(struct job *job, int socket);

/* Call this when the box is gone. Ends and removes every job as if it had been killed. */
void job_events_end_all(struct supervisor *supervisor);
