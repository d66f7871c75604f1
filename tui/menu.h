/* The state of the menu, which actions.c changes and the draw_*.c files show. */
#pragma once

#include "tui/consent.h"
#include "tui/keyboard.h"
#include "tui/listing.h"
#include "tui/review.h"
#include "tui/scout.h"
#include "tui/tally.h"

enum {
    PENDING_MAX = 64
};

enum dialog {
    DIALOG_NONE,
    DIALOG_HELP,
    DIALOG_STOP,
    DIALOG_DELETE,
    DIALOG_UNDO,
    DIALOG_AGENT,
    DIALOG_FAILURE,
    DIALOG_CONSENT,
};

/* A `box` command that works on a box while the menu goes on. */
struct pending {
    char id[ID_LENGTH + 1];
    const char *state; /* "stopping" */
    pid_t pid;
    int output;
};

struct menu {
    struct listing listing;
    struct scout *scout;
    struct tallies tallies;
    struct review review;
    struct keyboard keyboard;
    struct strv start_options;
    int signals; /* a signalfd */

    struct pending pending[PENDING_MAX];
    size_t pending_count;

    enum dialog dialog;
    char target[ID_LENGTH + 1];    /* the box that the dialog is about; "" for the selected offer */
    size_t dialog_line;            /* the first one shown, or the chosen one */
    struct strv agents, installed; /* in the agent dialog */
    struct consent consent;
    struct buf failures; /* what failed commands said, until the user has seen it */
    char *notice;        /* shown until the next key */
    bool zoomed;         /* the preview has all the room */

    bool leaving;
    int fatal_signal; /* that makes it leave, or 0 */
};
