/* All that a program has set in its terminal, apart from the text and the cursor's place. */
#pragma once

#include "session/term/pen.h"

enum {
    MODES_PRIVATE_MAX = 64,
    MODES_KITTY_DEPTH = 16,
    MODES_TITLE_MAX = 256,
    MODES_TITLE_DEPTH = 4,
    MODES_COLOR_MAX = 24,
    MODES_PALETTE = 256, /* the foreground, background and cursor colours follow the palette */
    MODES_COLORS = MODES_PALETTE + 3,
};

enum private_mode {
    MODE_ORIGIN = 6,
    MODE_AUTOWRAP = 7,
    MODE_SIDE_MARGINS = 69,
    MODE_FOCUS = 1004,
    MODE_PASTE = 2004,
    MODE_SYNCHRONIZED = 2026,
};

/* How text is drawn: what saving the cursor saves with it. */
struct style {
    struct pen pen;
    char charsets[2]; /* of G0 and G1; 0 for ASCII */
    bool shifted;     /* to G1 */
};

/* The kitty keyboard protocol's flags. flags[0] holds while nothing is pushed. */
struct kitty_stack {
    unsigned depth;
    uint8_t flags[MODES_KITTY_DEPTH + 1];
};

/* Zero is a terminal in which nothing was set. */
struct modes {
    uint16_t
        changed[MODES_PRIVATE_MAX]; /* private modes that are off their default, oldest first */
    unsigned changed_count;
    int alternate;               /* the mode that chose the alternate screen, or 0 */
    struct kitty_stack kitty[2]; /* of the primary and the alternate screen */
    struct style style, saved[2];
    bool insert, newline, keypad;
    bool in_link, shows_progress;
    int cursor_shape, other_keys;
    int top, bottom, left, right; /* margins, from 1; 0 for the screen's edge */
    unsigned title_depth;
    char titles[MODES_TITLE_DEPTH + 1][MODES_TITLE_MAX]; /* the last in use is the current one */
    char colors[MODES_COLORS][MODES_COLOR_MAX];
};

void modes_track(struct modes *modes, const struct token *token);

/* A terminal forgets its margins when its size changes. */
void modes_resized(struct modes *modes);

bool modes_private(const struct modes *modes, int mode);
bool modes_on_by_default(int mode);
bool modes_is_screen_switch(int mode);
unsigned modes_kitty_flags(const struct modes *modes);
NEVER_NULL const char *modes_title(const struct modes *modes);

/* Whether the terminal sends input with no key pressed: mouse, focus or key release events. */
bool modes_report_events(const struct modes *modes);

/* Append what takes a terminal from these modes to its defaults, and the reverse. */
void modes_undo(const struct modes *modes, struct buf *out);
void modes_redo(const struct modes *modes, struct buf *out);

/* The steps of modes_redo, for a caller that draws between them. */
void modes_redo_screen(const struct modes *modes, struct buf *out);
void modes_redo_settings(const struct modes *modes, struct buf *out);
void modes_redo_style(const struct modes *modes, struct buf *out);
