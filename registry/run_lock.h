/* The run lock shows whether a box is running. Its supervisor holds a lock on the file `run` in the
 * box's directory of the registry, and writes its pid and the path of its socket there.
 *
 * The lock lives beside the record and not beside the socket, because a desktop session, an ssh
 * login and a cron job may each have another runtime directory, and must still agree on one box. */
#pragma once

#include "registry/places.h"

#include <stdbool.h>
#include <sys/types.h>

/* Takes the lock without waiting. Returns a descriptor; closing it unlocks. Fails with the code
 * EAGAIN if another process holds the lock. */
int run_lock_take(const struct places *places, const char *id, struct error *err);

/* Publishes the supervisor's pid and socket. A box that is stopping announces an empty path.
 * Returns 0, or -1 with errno. */
int run_lock_announce(int lock, pid_t supervisor, const char *socket_path);

struct run_holder {
    pid_t supervisor;       /* 0 while the box is being started or deleted */
    char socket_path[4096]; /* empty then, and while the box is stopping */
};

/* If the lock is held, fills in what its holder has announced, and returns true. */
bool run_lock_is_held(const struct places *places, const char *id, struct run_holder *holder);
