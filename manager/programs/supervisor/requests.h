/* Checks a client's request, and passes it to the function that serves it. */
#pragma once

#include "programs/supervisor/peer.h"

/* The peer may have been freed when this returns. */
void requests_serve(struct peer *peer, struct message *message);

/* Serves the requests that have waited for the agent's terminal, or defers them again. */
void requests_retry_deferred(struct supervisor *supervisor);
