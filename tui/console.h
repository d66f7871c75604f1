/* The user's terminal: the only file that speaks to curses. */
#pragma once

#include "base/error.h"
#include "tui/glyphs.h"
#include "tui/keyboard.h"

struct area {
    int y, x, height, width;
};

/* Takes the terminal over, and tells `keyboard` its habits. */
int console_open(struct keyboard *keyboard, struct error *err);

/* Gives the terminal back as it was found; the next console_begin takes it again. */
void console_leave(void);

/* While the terminal is given back: whether keys arrive at once and without echo. */
void console_want_keys(bool wanted);

/* 0 if there are none, or the user wants none. */
int console_colors(void);

/* A frame starts empty, at the terminal's present size. A negative `cursor_x` hides the cursor. */
struct area console_begin(void);
void console_end(int cursor_y, int cursor_x);

/* Makes the next frame repaint every cell. */
void console_invalidate(void);

/* Both draw within `width` columns; console_put returns how many it used. */
int console_put(int y, int x, int width, const struct glyphs *line);
void console_fill(int y, int x, int width, const char *symbol, struct style style);
