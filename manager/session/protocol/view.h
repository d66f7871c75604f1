/* The messages between an attached client and the agent's terminal. See docs/terminal.md.
 *
 * A "window" is the JSON object {"rows", "columns", "width", "height"}, the last two in pixels.
 * MSG_ATTACH carries one, with "read_only" added. MSG_EXITED ends an attachment. Either side
 * ignores a message that it does not know. */
#pragma once

#include "session/protocol/messages.h"

enum view_message {
    /* To the client. */
    MSG_VIEW_OUTPUT = MSG_VIEW_FIRST, /* bytes for its terminal */
    MSG_VIEW_SUSPEND = 65,            /* the program has stopped: stop too */
    MSG_VIEW_RESUMED = 66,            /* output from here on is for a terminal in default modes */
    MSG_VIEW_TEXT = 67,               /* output with no sequences but whole SGR and EL ones */
    MSG_VIEW_DIRECT = 68,             /* a uint64_t; the first has the PTY: see docs/terminal.md */

    /* From the client. */
    MSG_VIEW_INPUT = 72,    /* bytes from its terminal */
    MSG_VIEW_RESIZE = 73,   /* a window */
    MSG_VIEW_AWAY = 74,     /* it has restored its terminal, and stops */
    MSG_VIEW_BACK = 75,     /* a window; it runs again, and waits for MSG_VIEW_RESUMED */
    MSG_VIEW_PROGRESS = 76, /* its terminal is slow, but still takes output */
    MSG_VIEW_TYPED = 77,    /* it writes a key to the PTY itself */
};
