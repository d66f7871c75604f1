/* Turns connections into peers, passes their messages on, and cleans up when they close. */
#pragma once

#include "programs/supervisor/peer.h"

/* Takes over a client's socket. Returns its peer, or NULL if there are too many already. */
struct peer *connections_add(struct supervisor *supervisor, int socket);
