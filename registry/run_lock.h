/* Whether a box runs: its supervisor holds a lock on ID/run, which also tells where it listens.
 *
 * The lock lives beside the record, not with the socket, because a desktop, an ssh login and cron
 * may each have another runtime folder, and must still agree on one box. */
#pragma once

#include "registry/places.h"

#include <stdbool.h>
#include <sys/types.h>

/* Takes the lock until the descriptor is closed. Fails with the code EAGAIN if it is held. */
int run_lock_take(const struct places *places, const char *id, struct error *err);

/* A box that is stopping announces an empty path. */
int run_lock_announce(int lock, pid_t supervisor, const char *socket_path);

struct run_holder {
    pid_t supervisor; /* 0 while the box is being started or deleted */
    char socket_path[4096];
};

bool run_lock_is_held(const struct places *places, const char *id, struct run_holder *holder);
