/* The user's terminal during an attachment. It knows the modes that went by, so it can be put
 * back without the supervisor's help. */
#pragma once

#include "session/term/output.h"

#include <termios.h>

struct display {
    int fd; /* for writing */
    struct termios found;
    struct term_output *output; /* NULL while the terminal is the user's own */
    struct buf unwritten;
    size_t written;        /* how much of that has been written after all */
    bool unscanned;        /* the pen may be set without `output` knowing */
    bool drawn;            /* on the primary screen */
    bool mid_line;         /* the cursor may not be at the start of a line there */
    int64_t replies_until; /* before then, the reply to a query may be on its way */
};

/* Takes the terminal over: raw, with its title saved. Sets errno. */
int display_enter(struct display *display);

/* Queues the program's output. */
void display_show(struct display *display, const char *bytes, size_t len);

/* The same for output that changes no mode but the pen, most of which need not be scanned. */
void display_show_text(struct display *display, const char *bytes, size_t len);

/* Writes what the terminal takes at once. -1 if it is gone. */
int display_flush(struct display *display);

static inline bool display_is_busy(const struct display *display)
{
    return display->unwritten.len > 0;
}

/* Gives the terminal back as it was found, unless that has been done. */
void display_leave(struct display *display);
