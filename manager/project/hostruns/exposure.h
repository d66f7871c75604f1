/* A project is "exposed" from the start of a box until a check that is made after its last box has
 * ended. Whatever changes in that time may be a box's work, and whatever changes at another time is
 * the user's. A file in the state directory says so, and so it outlives any process that is killed.
 *
 * The caller of each function but the first holds the lock of the state directory `dir`. */
#pragma once

#include "base/buf.h"
#include "registry/places.h"

bool exposure_exists(int dir);

/* Begins an exposure, unless there is one. `list` is the JSON of the list that the project is
 * checked against until it ends. Returns false on failure. */
bool exposure_begin(int dir, const char *list);

/* Appends that JSON to the empty buffer `list`. Returns false if there is none. */
bool exposure_read_list(int dir, struct buf *list);

/* Says that a throw-away box runs, for as long as the returned descriptor is open. Or returns -1.
 */
int exposure_hold(int dir);

/* Says that a lasting box runs, for as long as its run lock is held. With NULL, none does. */
void exposure_set_box(int dir, const char *id);

/* Returns true if any of those boxes is still running. */
bool exposure_is_live(int dir, const struct places *places);

void exposure_end(int dir);
