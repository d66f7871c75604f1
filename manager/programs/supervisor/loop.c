#include "programs/supervisor/loop.h"

enum {
    MS_PER_SECOND = 1000,
    US_PER_MS = 1000,
};

struct event *loop_new_io(struct event_base *base, int fd, short what, event_callback_fn callback,
                          void *data)
{
    struct event *event = event_new(base, fd, (short)(what | EV_PERSIST), callback, data);
    if (!event)
        mem_exhausted();
    return event;
}

struct event *loop_new_timer(struct event_base *base, event_callback_fn callback, void *data)
{
    struct event *timer = evtimer_new(base, callback, data);
    if (!timer)
        mem_exhausted();
    return timer;
}

void loop_add(struct event *event)
{
    if (event_add(event, NULL) < 0)
        mem_exhausted();
}

void loop_set_timer(struct event *timer, int64_t ms)
{
    struct timeval delay = {
        .tv_sec = ms / MS_PER_SECOND,
        .tv_usec = ms % MS_PER_SECOND * US_PER_MS,
    };
    event_add(timer, &delay);
}

void loop_ensure_timer(struct event *timer, int64_t ms)
{
    if (!evtimer_pending(timer, NULL))
        loop_set_timer(timer, ms);
}

void loop_fire_soon(struct event *event)
{
    event_active(event, EV_TIMEOUT, 0);
}
