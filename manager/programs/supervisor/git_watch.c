/* Runs git's guard whenever something that it cares about changes. */
#include "programs/supervisor/supervisor.h"

#include "base/text.h"
#include "project/git/guard.h"
#include "session/log/news.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    RETRY_MS = 100,
    POLL_MS = 1000 /* where inotify does not serve */
};

struct git_watch {
    struct supervisor *supervisor;
    struct git_guard *guard;
    int inotify;
    struct event *event;
};

/* Git's lock files come and go all the time; the guard's own among them. */
static bool drain(int inotify)
{
    _Alignas(struct inotify_event) char block[16384];
    bool matters = false;
    ssize_t len = read(inotify, block, sizeof(block));
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *event = (const void *)(block + at);
        matters |= !event->len || !text_ends(event->name, ".lock");
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return matters;
}

static void on_change(evutil_socket_t inotify, short what, void *data)
{
    struct git_watch *watch = data;
    struct git_guard *guard = watch->guard;
    if (what == EV_READ && !drain(inotify))
        return;
    /* First, so that nothing appears unseen in a folder that is new. */
    bool watched = git_guard_watch(guard, inotify);
    git_guard_check(guard);
    news_add(&watch->supervisor->places, watch->supervisor->id, &guard->news);
    strv_free(&guard->news);
    long ms = guard->busy ? RETRY_MS : watched ? 0 : POLL_MS;
    event_del(watch->event);
    event_assign(watch->event, watch->supervisor->base, inotify, EV_READ | EV_PERSIST, on_change,
                 watch);
    event_add(watch->event, ms ? &(struct timeval){ms / 1000, ms % 1000 * 1000} : NULL);
}

void git_watch_prepare(struct supervisor *supervisor)
{
    struct git_guard *guard = git_guard_begin(supervisor->box.git, supervisor->places.data);
    json_free(&supervisor->box.git);
    if (!guard)
        return;
    supervisor->git = xalloc(sizeof(struct git_watch));
    *supervisor->git = (struct git_watch){supervisor, guard, .inotify = -1};
}

void git_watch_start(struct supervisor *supervisor)
{
    struct git_watch *watch = supervisor->git;
    if (!watch || !cJSON_GetArraySize(json_get(watch->guard->orders, "known")))
        return;
    git_guard_connect(watch->guard, supervisor->sandbox.outbox);
    watch->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    watch->event = evtimer_new(supervisor->base, on_change, watch);
    if (!watch->event)
        mem_exhausted();
    on_change(watch->inotify, EV_TIMEOUT, watch);
}

void git_watch_end(struct supervisor *supervisor)
{
    autofree struct git_watch *watch = TAKE(supervisor->git);
    autostrv struct strv notices = {0};
    if (!watch)
        return;
    /* Closing inotify takes milliseconds, which the supervisor's exit can spare better. */
    if (watch->event)
        event_free(watch->event);
    git_guard_end(watch->guard, &notices);
    news_add(&supervisor->places, supervisor->id, &notices);
}
