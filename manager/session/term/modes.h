/* The modes of a terminal: everything that a program has set in it, apart from the text and the
 * cursor's position. modes.c follows a program's output to know them. modes_write.c turns them back
 * into sequences, to take a terminal out of them on detaching, and into them on attaching. */
#pragma once

#include "session/term/pen.h"

enum {
    MODES_PRIVATE_MAX = 64,
    MODES_KITTY_DEPTH = 16,
    MODES_TITLE_MAX = 256,
    MODES_TITLE_DEPTH = 4,
    MODES_COLOR_MAX = 24, /* the size of a colour's text, such as "rgb:ffff/0000/0000" */
};

/* The indexes of the colours. The last three are in the order of OSC 10, 11 and 12. */
enum {
    MODES_PALETTE = 256, /* the size of the palette, which comes first */
    MODES_FOREGROUND = MODES_PALETTE,
    MODES_BACKGROUND,
    MODES_CURSOR_COLOR,
    MODES_COLORS
};

/* The modes that `CSI ? N h` sets and `CSI ? N l` resets. */
enum private_mode {
    MODE_CURSOR_KEYS = 1,
    MODE_VT52 = 2,
    MODE_132_COLUMNS = 3,
    MODE_REVERSE_VIDEO = 5,
    MODE_ORIGIN = 6, /* cursor positions count from the margins */
    MODE_AUTOWRAP = 7,
    MODE_AUTOREPEAT = 8,
    MODE_MOUSE_X10 = 9,
    MODE_CURSOR_BLINK = 12,
    MODE_SHOW_CURSOR = 25,
    MODE_ALT_SCREEN = 47,
    MODE_APPLICATION_KEYPAD = 66,
    MODE_SIDE_MARGINS = 69,
    MODE_MOUSE_CLICKS = 1000,
    MODE_MOUSE_HIGHLIGHT = 1001,
    MODE_MOUSE_DRAGS = 1002,
    MODE_MOUSE_MOTION = 1003,
    MODE_FOCUS = 1004,
    MODE_MOUSE_SGR_FORMAT = 1006,
    MODE_ALT_SCREEN_CLEAR = 1047,
    MODE_SAVE_CURSOR = 1048,
    MODE_ALT_SCREEN_SAVE_CURSOR = 1049,
    MODE_PASTE = 2004,
    MODE_SYNCHRONIZED = 2026,
};

/* The index for what each of a terminal's two screens has of its own. */
enum screen_index {
    PRIMARY_SCREEN,
    ALTERNATE_SCREEN,
    SCREEN_INDEX_COUNT
};

/* How text is drawn. Saving the cursor saves this too. */
struct style {
    struct pen pen;
    char charsets[2]; /* the final bytes that chose G0 and G1, or 0 for ASCII */
    bool shifted;     /* G1 is in use */
};

/* The flags of the kitty keyboard protocol. flags[depth] is in effect. */
struct kitty_stack {
    unsigned depth;
    uint8_t flags[MODES_KITTY_DEPTH + 1];
};

/* Zero is a terminal in which nothing has been set. */
struct modes {
    /* The private modes that differ from their default, oldest first. */
    uint16_t changed[MODES_PRIVATE_MAX];
    unsigned changed_count;

    int alternate; /* the mode that switched to the alternate screen, or 0 on the primary one */
    struct kitty_stack kitty[SCREEN_INDEX_COUNT];
    struct style style;
    struct style saved[SCREEN_INDEX_COUNT];

    bool insert;
    bool newline;        /* a line feed also returns to the first column */
    bool keypad;         /* the keypad sends sequences, not digits */
    bool in_link;        /* text is part of an OSC 8 hyperlink */
    bool shows_progress; /* OSC 9;4 */
    int cursor_shape;
    int other_keys; /* the level of xterm's modifyOtherKeys */

    /* The margins, counted from 1, or 0 for the edge of the screen. */
    int top;
    int bottom;
    int left;
    int right;

    /* The fields from here on outlast a full reset. */
    unsigned title_depth;
    char titles[MODES_TITLE_DEPTH + 1][MODES_TITLE_MAX]; /* titles[title_depth] is shown */
    char colors[MODES_COLORS][MODES_COLOR_MAX];          /* as the program wrote them, or empty */
};

/* Updates the modes for one token of a program's output. */
void modes_track(struct modes *modes, const struct token *token);

/* A terminal forgets its margins when its size changes. */
void modes_resized(struct modes *modes);

/* Whether this private mode is on. */
bool modes_private(const struct modes *modes, int mode);
bool modes_on_by_default(int mode);

/* Whether this private mode switches to the alternate screen. */
bool modes_is_screen_switch(int mode);

unsigned modes_kitty_flags(const struct modes *modes);
NEVER_NULL const char *modes_title(const struct modes *modes);

/* Whether the terminal sends input with no key pressed: mouse, focus or key release events. */
bool modes_report_events(const struct modes *modes);

/* Appends the sequences that take a terminal from these modes to its defaults. */
void modes_undo(const struct modes *modes, struct buf *out);

/* Appends the sequences that take a terminal from its defaults to these modes. */
void modes_redo(const struct modes *modes, struct buf *out);

/* The three steps of modes_redo, in order, for a caller that draws between them. */
void modes_redo_screen(const struct modes *modes, struct buf *out);
void modes_redo_settings(const struct modes *modes, struct buf *out);
void modes_redo_style(const struct modes *modes, struct buf *out);
