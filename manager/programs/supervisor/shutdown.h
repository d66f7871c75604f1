/* Decides when the box stops, and when the supervisor exits.
 *
 * This sets the supervisor's `phase_timer`, and lifecycle.c acts when that fires: a running box is
 * checked again, a stopping one is ended, and after one that is gone the supervisor exits. */
#pragma once

#include "programs/supervisor/supervisor.h"

/* Call this after any change to the peers or the jobs. It stops the box, now or after the idle
 * time, if nothing needs it; and it cuts a later phase short if there is nothing left to wait for.
 */
void shutdown_check(struct supervisor *supervisor);

/* Stops accepting clients, and tells the jobs to end. Does nothing if that has been done before. */
void shutdown_begin(struct supervisor *supervisor);

/* The same on the user's behalf, which the jobs' endings then say. */
void shutdown_request(struct supervisor *supervisor);
