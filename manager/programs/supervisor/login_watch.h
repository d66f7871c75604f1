/* Keeps a running box's copy of the shared login in sync. See sandbox/home/login.h. */
#pragma once

#include "session/client/running_box.h"

struct event_base;
struct login_watch;
struct places;

/* Call it before the box's first job. Returns NULL if the box does not use a shared login; the
 * other two functions accept that. */
struct login_watch *login_watch_start(struct event_base *base, const struct places *places,
                                      const struct running_box *box);

/* Syncs at once, so that a command which has logged in returns only when other boxes can use that.
 */
void login_watch_flush(struct login_watch *watch);

/* Syncs for the last time, and frees the watch. No process of the box may be left. */
void login_watch_end(struct login_watch *watch);
