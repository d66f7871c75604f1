/* The messages between the supervisor and box-screen, its terminal emulator. Both always come from
 * one build, so these may change freely. */
#pragma once

#include "session/protocol/messages.h"

enum {
    SCREEN_HISTORY_LINES = 10000,

    /* If that many lines hold more text than this, because they wrap, the history is cut down to
     * that many rows instead. */
    SCREEN_HISTORY_BYTES = 1 << 20,

    SCREEN_SIDE_MAX = 1000, /* for both rows and columns */
};

enum screen_message {
    MSG_SCREEN_FEED = MSG_SCREEN_FIRST, /* the program's output */
    MSG_SCREEN_SKIP,                    /* output was dropped; bytes that restore the modes */
    MSG_SCREEN_RESIZE,                  /* struct screen_size */
    MSG_SCREEN_ALIGN,                   /* int32_t: the row, from 1, where the cursor really is */
    MSG_SCREEN_RENDER,                  /* struct screen_request */
    MSG_SCREEN_REPLY,                   /* one for each MSG_SCREEN_RENDER, in order */
};

struct screen_size {
    int32_t rows;
    int32_t columns;
};

/* What MSG_SCREEN_REPLY is to hold. The two drawings expect a terminal in its default modes. */
enum screen_form {
    FORM_TEXT,    /* the lines as plain text */
    FORM_COLORED, /* the lines with SGR sequences */
    FORM_APPEND,  /* sequences that draw the screen below a terminal's cursor */
    FORM_REPLACE, /* sequences that draw it over a terminal's present screen */
    FORM_CURSOR,  /* "ROW;COLUMN" */
};

/* With `with_marks`, the lines carry what redact_screen needs to find a secret that wraps, or that
 * has partly scrolled out. */
enum {
    SCREEN_MARK_FULL = '\v', /* replaces the newline of a row whose text may go on in the next */
    SCREEN_MARK_TOP = '\f',  /* what precedes this is history that was not asked for */
    SCREEN_ROWS_ABOVE = 256, /* how many rows of such history: more than a private key takes */
};

struct screen_request {
    int32_t form; /* enum screen_form */
    int32_t with_history;
    struct screen_size size; /* of the terminal that a drawing is for */
    int32_t with_marks;
};
