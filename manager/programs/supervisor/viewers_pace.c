/* Which viewers the program waits for, with its output and for replies to its queries.
 *
 * It runs at the pace of its fastest viewer, as it would at that of a slow terminal. It may run
 * ahead of one that pauses. One that has stalled is not waited for, and is asked nothing. */
#include "programs/supervisor/viewer.h"

enum {
    BEHIND_BYTES = 64 << 10,
    AHEAD_BYTES = 1 << 20, /* a slow terminal has to take all this before Ctrl-C shows */
    DROP_BYTES = 4 << 20,
    TICK_MS = 50,
    PAUSE_MS = 100,
    STALL_MS = 1000,       /* a slow terminal takes its output in gulps */
    LAST_OUTPUT_MS = 2000, /* no program is held up by then */
    REPLY_MS = 2000,
};

static size_t lag(const struct viewer *viewer)
{
    return link_queued(viewer->link) + viewer->held.len;
}

static bool is_stalled(const struct viewer *viewer)
{
    return viewer->stuck_ms >= STALL_MS || viewer->silent_ms >= REPLY_MS;
}

bool viewer_is_too_far_behind(const struct viewer *viewer)
{
    size_t allowed = is_stalled(viewer) ? AHEAD_BYTES : DROP_BYTES;
    return lag(viewer) > allowed + viewer->drawing_bytes;
}

void viewer_settle(struct viewer *viewer)
{
    struct token query;
    while (viewer->terminal->hooks && replies_settle(&viewer->replies, &query))
        input_answer(viewer->terminal, &query);
}

void viewers_expect_reply(struct terminal *terminal, const struct token *query)
{
    replies_expect(&terminal->answerer->replies, query);
}

struct viewer *viewers_pick_answerer(const struct terminal *terminal)
{
    struct viewer *behind = NULL;
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        if (viewer->read_only || !viewer_is_live(viewer) || is_stalled(viewer))
            continue;
        if (lag(viewer) < BEHIND_BYTES)
            return viewer;
        behind = behind ? behind : viewer;
    }
    return behind;
}

bool viewers_hold_back(const struct terminal *terminal)
{
    bool any = false;
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        if (!viewer_is_live(viewer) || is_stalled(viewer))
            continue;
        if (lag(viewer) < (viewer->stuck_ms >= PAUSE_MS ? AHEAD_BYTES : BEHIND_BYTES))
            return false;
        any = true;
    }
    return any;
}

bool viewers_are_busy(const struct terminal *terminal)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer))
        if (viewer->drawings || (lag(viewer) && viewer->stuck_ms < LAST_OUTPUT_MS))
            return true;
    return false;
}

static bool is_in_doubt(const struct viewer *viewer)
{
    return viewer->replies.count ||
           (viewer->stuck_ms && !is_stalled(viewer) && link_queued(viewer->link));
}

void viewers_watch(struct terminal *terminal, bool waiting)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer))
        waiting = waiting || (terminal->hooks && is_in_doubt(viewer));
    if (!waiting || evtimer_pending(terminal->stall, NULL))
        return;
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer))
        viewer->queued = link_queued(viewer->link);
    event_add(terminal->stall, &(struct timeval){.tv_usec = TICK_MS * 1000});
}

/* Ticks are counted, not the clock read, so that a supervisor that was held up blames nobody. */
void viewers_on_stall(evutil_socket_t fd, short what, void *data)
{
    struct terminal *terminal = data;
    (void)fd, (void)what;
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        size_t queued = link_queued(viewer->link);
        if (viewer->drawings || queued < viewer->queued) {
            viewer_note_progress(viewer);
            continue;
        }
        viewer->stuck_ms += queued ? TICK_MS : 0;
        viewer->silent_ms += viewer->replies.count ? TICK_MS : 0;
        if (is_stalled(viewer))
            viewer_settle(viewer);
    }
    terminal_review(terminal);
}
