/* The messages between the supervisor and box-screen, which always come from one build. */
#pragma once

#include "session/protocol/messages.h"

enum {
    SCREEN_HISTORY_LINES = 10000,
    /* Where those lines wrap into more text than this, as many rows are kept instead. */
    SCREEN_HISTORY_BYTES = 1 << 20,
    SCREEN_SIDE_MAX = 1000, /* rows and columns */
};

enum screen_message {
    MSG_SCREEN_FEED = MSG_SCREEN_FIRST, /* the program's output */
    MSG_SCREEN_SKIP,                    /* output is missing; bytes that set the modes after it */
    MSG_SCREEN_RESIZE,                  /* struct screen_size */
    MSG_SCREEN_ALIGN,                   /* int32_t: the row, from 1, where the cursor really is */
    MSG_SCREEN_RENDER,                  /* struct screen_request */
    MSG_SCREEN_REPLY,                   /* one for each MSG_SCREEN_RENDER, in order */
};

struct screen_size {
    int32_t rows, columns;
};

enum screen_form {
    FORM_TEXT,    /* lines */
    FORM_COLORED, /* lines with SGR sequences */
    FORM_APPEND,  /* sequences that draw all below the cursor of a terminal in its default modes */
    FORM_REPLACE, /* the same, over that terminal's screen */
    FORM_CURSOR,  /* "ROW;COLUMN" */
};

enum {
    SCREEN_MARK_FULL =
        '\v', /* ends a row, in place of a newline, whose text may go on in the next */
    SCREEN_MARK_TOP = '\f', /* what comes before it is history that was not asked for */
    SCREEN_ROWS_ABOVE = 256 /* of that history: more than a private key takes */
};

struct screen_request {
    int32_t form;
    int32_t with_history;
    struct screen_size size; /* of the terminal that is drawn on */
    int32_t with_marks;      /* in lines, for redact_screen */
};
