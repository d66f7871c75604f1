/* The user's input: the detach key in each of its encodings, and typing as opposed to reports. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

#define KEYS_DEFAULT "ctrl-\\"

struct key {
    char character; /* that is pressed with Ctrl, in lower case; 0 for no key at all */
};

/* Takes `ctrl-q`, `ctrl+q`, `C-q`, `^Q` and `none`. Refuses the control keys that a terminal
 * cannot tell from Enter, Tab and Esc. */
bool keys_parse(const char *name, struct key *key);

/* Set `key`, and leave the rest zero. */
struct key_filter {
    struct key key;
    bool in_paste;
    size_t len;    /* of the sequence that is being read */
    size_t passed; /* how much of that has been passed on */
    char sequence[48];
};

/* Appends the input up to the key, and returns whether that was pressed. */
bool keys_filter(struct key_filter *filter, const char *bytes, size_t len, struct buf *out);

/* After this many milliseconds without input (-1: never), call keys_expire: it passes on what
 * turned out not to start a sequence, such as Esc, and gives up on a paste that has no end. */
int keys_patience(const struct key_filter *filter);
void keys_expire(struct key_filter *filter, struct buf *out);

struct input_summary {
    bool typed;     /* more than replies, focus and mouse reports and key releases */
    int cursor_row; /* from a cursor position report, or 0 */
};

struct input_summary keys_summarize(const char *bytes, size_t len);
