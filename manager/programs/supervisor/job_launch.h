/* Starts a job for a client. */
#pragma once

#include "programs/supervisor/peer.h"

/* Starts the job that `peer` has announced and that `spawn`, a MSG_SPAWN, describes. On success the
 * peer hears from the job's keeper later. On failure nothing has been sent to it. */
int job_launch(struct peer *peer, const struct message *spawn, struct error *err);
