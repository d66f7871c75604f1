/* Shorthands for the supervisor's libevent loop. Like xalloc, they end the process if memory runs
 * out. */
#pragma once

#include "base/mem.h"

#include <event2/event.h>
#include <stdint.h>

/* An event that fires each time `fd` is ready for `what`, EV_READ or EV_WRITE, once it is added. */
NEVER_NULL struct event *loop_new_io(struct event_base *base, int fd, short what,
                                     event_callback_fn callback, void *data);

/* An event that fires once for each loop_set_timer or loop_fire_soon. */
NEVER_NULL struct event *loop_new_timer(struct event_base *base, event_callback_fn callback,
                                        void *data);

/* Adds an event without a timeout. */
void loop_add(struct event *event);

/* Sets the timer, replacing any earlier time. */
void loop_set_timer(struct event *timer, int64_t ms);

/* Sets the timer unless it is set already. */
void loop_ensure_timer(struct event *timer, int64_t ms);

/* Runs the event's callback after the current one has returned, before the loop sleeps again. */
void loop_fire_soon(struct event *event);
