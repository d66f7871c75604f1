#include "programs/supervisor/git_watch.h"

#include "base/text.h"
#include "programs/supervisor/loop.h"
#include "project/git/guard.h"
#include "session/log/news.h"

#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    RETRY_MS = 100, /* while the host's git holds a lock */
    POLL_MS = 1000, /* if inotify cannot watch everything */
    EVENT_BUFFER_SIZE = 16 << 10,
};

struct git_watch {
    struct git_guard *guard;
    const struct places *places;
    const char *box_id;

    /* These are set by git_watch_start. */
    int inotify; /* or -1 */
    struct event *readable;
    struct event *timer;
};

static void run_check(struct git_watch *watch)
{
    struct git_guard *guard = watch->guard;

    /* Add the watches first, so that nothing can appear unseen in a directory that is new. */
    bool watches_all = git_guard_watch(guard, watch->inotify);
    git_guard_check(guard);

    news_add(watch->places, watch->box_id, &guard->news);
    strv_free(&guard->news);

    if (guard->busy)
        loop_set_timer(watch->timer, RETRY_MS);
    else if (!watches_all)
        loop_set_timer(watch->timer, POLL_MS);
    else
        event_del(watch->timer);
}

/* Reads pending events, and returns whether any of them calls for a check. Git's lock files do not:
 * they come and go all the time, and the guard's own are among them. */
static bool read_relevant_events(int inotify)
{
    _Alignas(struct inotify_event) char buffer[EVENT_BUFFER_SIZE];
    ssize_t len = read(inotify, buffer, sizeof(buffer));

    ssize_t offset = 0;
    while (offset < len) {
        const struct inotify_event *event = (const void *)(buffer + offset);
        if (event->len == 0 || !text_ends(event->name, ".lock"))
            return true;
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
    return false;
}

static void on_readable(evutil_socket_t inotify, short what, void *data)
{
    (void)what;

    if (read_relevant_events(inotify))
        run_check(data);
}

static void on_timer(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    run_check(data);
}

struct git_watch *git_watch_new(const cJSON *orders, const struct places *places,
                                const char *box_id)
{
    struct git_guard *guard = git_guard_begin(orders, places->data);
    if (!guard)
        return NULL;

    struct git_watch *watch = xalloc(sizeof(*watch));
    *watch = (struct git_watch){.guard = guard, .places = places, .box_id = box_id, .inotify = -1};
    return watch;
}

void git_watch_start(struct git_watch *watch, struct event_base *base, int outbox)
{
    if (!watch)
        return;

    /* Without a protected repository, only the last check has anything to do. */
    if (cJSON_GetArraySize(json_get(watch->guard->orders, "known")) == 0)
        return;

    git_guard_connect(watch->guard, outbox);
    watch->timer = loop_new_timer(base, on_timer, watch);

    watch->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watch->inotify >= 0) {
        watch->readable = loop_new_io(base, watch->inotify, EV_READ, on_readable, watch);
        loop_add(watch->readable);
    }

    run_check(watch);
}

void git_watch_end(struct git_watch *watch)
{
    if (!watch)
        return;

    /* The inotify descriptor stays open. Closing it takes milliseconds, which are better spent when
     * the supervisor exits and no client waits for it. */
    if (watch->readable)
        event_free(watch->readable);
    if (watch->timer)
        event_free(watch->timer);

    autostrv struct strv notices = {0};
    git_guard_end(watch->guard, &notices);
    news_add(watch->places, watch->box_id, &notices);
    free(watch);
}
