#include "programs/supervisor/viewer_pace.h"

/* How much output may wait for a viewer. */
enum {
    BEHIND_BYTES = 64 << 10, /* from here on, the program waits for it */

    /* The same for a viewer that pauses. This is no larger because a slow terminal has to take all
     * of it before Ctrl-C shows an effect. A stalled viewer is dropped here. */
    AHEAD_BYTES = 1 << 20,

    DROP_BYTES = 4 << 20, /* from here on, any viewer is dropped */
};

enum {
    TICK_MS = 50,

    /* How long a viewer may take no output before it counts as pausing, and as stalled. A slow
     * terminal takes its output in bursts. */
    PAUSE_MS = 100,
    STALL_MS = 1000,

    /* After the program has ended, waiting holds nothing up, so a viewer gets longer. */
    LAST_OUTPUT_MS = 2000,

    /* How long a viewer may owe a reply before it counts as stalled. */
    REPLY_MS = 2000,
};

static size_t bytes_behind(const struct viewer *viewer)
{
    return link_queued(viewer->link) + viewer->held_output.len;
}

void viewer_note_progress(struct viewer *viewer)
{
    viewer->blocked_ms = 0;
    viewer->silent_ms = 0;
}

bool viewer_has_stalled(const struct viewer *viewer)
{
    return viewer->blocked_ms >= STALL_MS || viewer->silent_ms >= REPLY_MS;
}

static bool is_responsive(const struct viewer *viewer)
{
    return viewer_is_live(viewer) && !viewer_has_stalled(viewer);
}

bool viewer_is_too_far_behind(const struct viewer *viewer)
{
    size_t allowed = viewer_has_stalled(viewer) ? AHEAD_BYTES : DROP_BYTES;
    return bytes_behind(viewer) > allowed + viewer->drawing_bytes;
}

struct viewer *viewers_pick_answerer(const struct terminal *terminal)
{
    struct viewer *fallback = NULL;

    /* Prefer the most recently used one that keeps up. */
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        if (viewer->is_read_only || !is_responsive(viewer))
            continue;

        if (bytes_behind(viewer) < BEHIND_BYTES)
            return viewer;
        if (!fallback)
            fallback = viewer;
    }
    return fallback;
}

bool viewers_are_all_behind(const struct terminal *terminal)
{
    bool any_is_behind = false;

    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        if (!is_responsive(viewer))
            continue;

        size_t allowed = viewer->blocked_ms >= PAUSE_MS ? AHEAD_BYTES : BEHIND_BYTES;
        if (bytes_behind(viewer) < allowed)
            return false;
        any_is_behind = true;
    }
    return any_is_behind;
}

bool viewers_have_output_pending(const struct terminal *terminal)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        if (viewer->pending_drawings > 0)
            return true;
        if (bytes_behind(viewer) > 0 && viewer->blocked_ms < LAST_OUTPUT_MS)
            return true;
    }
    return false;
}

/* Whether a viewer owes a reply, or has begun to block and might still turn out to have stalled. */
static bool may_be_stalling(const struct viewer *viewer)
{
    if (viewer->replies.count > 0)
        return true;
    if (viewer->blocked_ms == 0 || viewer_has_stalled(viewer))
        return false;
    return link_queued(viewer->link) > 0;
}

static bool any_may_be_stalling(const struct terminal *terminal)
{
    if (terminal->program_has_ended)
        return false;

    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        if (may_be_stalling(viewer))
            return true;
    }
    return false;
}

void viewers_start_stall_timer(struct terminal *terminal, bool is_waiting)
{
    if (!is_waiting && !any_may_be_stalling(terminal))
        return;
    if (evtimer_pending(terminal->stall_timer, NULL))
        return;

    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer))
        viewer->queued_at_tick = link_queued(viewer->link);
    loop_set_timer(terminal->stall_timer, TICK_MS);
}

/* This counts ticks instead of reading the clock, so that no viewer is blamed for a time in which
 * the supervisor itself did not run. */
void viewer_count_tick(struct viewer *viewer)
{
    size_t queued = link_queued(viewer->link);

    /* Waiting for a drawing is not the viewer's fault either. */
    if (viewer->pending_drawings > 0 || queued < viewer->queued_at_tick) {
        viewer_note_progress(viewer);
        return;
    }

    if (queued > 0)
        viewer->blocked_ms += TICK_MS;
    if (viewer->replies.count > 0)
        viewer->silent_ms += TICK_MS;
}
