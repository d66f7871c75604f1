/* One client that views the terminal: what viewers.c and viewers_pace.c share. */
#pragma once

#include "programs/supervisor/terminal_parts.h"
#include "session/term/replies.h"

struct viewer {
    TAILQ_ENTRY(viewer) next;
    struct terminal *terminal;
    struct link *link; /* NULL once it has left, until its drawings have come */
    struct winsize size;
    bool read_only;
    bool away;            /* its process is stopped */
    bool dropped;         /* it gets no output until it has drained */
    bool missed;          /* there was output while it was away */
    unsigned drawings;    /* that box-screen still owes it; only the last counts */
    size_t drawing_bytes; /* in its queue, which do not count as falling behind */
    struct buf held;      /* output that follows the drawing */
    struct replies replies;
    uint64_t inputs;    /* how many MSG_VIEW_INPUT it has sent */
    uint64_t direct_at; /* as last sent in MSG_VIEW_DIRECT */
    bool has_master;
    unsigned stuck_ms;  /* that it was waited for without taking any output */
    unsigned silent_ms; /* that it has owed a reply without a sign of life */
    size_t queued;      /* when it was last looked at */
};

static inline struct viewer *viewers_first(const struct terminal *terminal)
{
    return TAILQ_FIRST(&terminal->viewers);
}

static inline struct viewer *viewer_next(const struct viewer *viewer)
{
    return TAILQ_NEXT(viewer, next);
}

static inline bool viewer_is_live(const struct viewer *viewer)
{
    return !viewer->away && !viewer->dropped;
}

/* Call it for each sign that the viewer's terminal works. */
static inline void viewer_note_progress(struct viewer *viewer)
{
    viewer->stuck_ms = viewer->silent_ms = 0;
}

bool viewer_is_too_far_behind(const struct viewer *viewer);

/* Answers the queries that its terminal has not. */
void viewer_settle(struct viewer *viewer);
