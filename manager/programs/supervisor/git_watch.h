/* Runs git's guard (project/git/guard.h) whenever a file that it cares about changes, and adds what
 * it reports to the box's news. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

struct event_base;
struct git_watch;

/* Call this as the box starts. `places` and `box_id` must outlive the watch. Returns NULL if there
 * are no `orders`, and the other functions accept that. */
struct git_watch *git_watch_new(const cJSON *orders, const struct places *places,
                                const char *box_id);

/* Call this once the box is ready. `outbox` is the socket on which init has sent MSG_SHARED. */
void git_watch_start(struct git_watch *watch, struct event_base *base, int outbox);

/* Call this when the box is gone. Runs the last check and frees the watch. */
void git_watch_end(struct git_watch *watch);
