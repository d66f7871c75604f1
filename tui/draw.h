/* Draws the menu. draw.c lays the screen out and holds what its parts share. */
#pragma once

#include "tui/console.h"
#include "tui/menu.h"

void draw_menu(struct menu *menu);

/* The parts. The table's first line is its heading. */
void draw_table(const struct menu *menu, struct area area);
void draw_pane(const struct menu *menu, struct area area);
void draw_review(struct menu *menu, struct area frame);
void draw_review_hints(const struct review *review, int y, int width);
void draw_dialog(struct menu *menu, struct area screen);

/* These return how many lines they have taken: one, or none if there is nothing to show. */
int draw_question_line(const struct menu *menu, int y, int width);
int draw_refusals_line(const struct menu *menu, int y, int width);

enum tone {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_FAINT,
    TONE_FRAME,
    TONE_ACCENT,
    TONE_GOOD,
    TONE_CALM,
    TONE_ALERT,
    TONE_BAD,
    TONE_MODE,
    TONE_SELECTED,
};

struct style draw_tone(enum tone tone);

/* Gives a line the look of the selection, and draws the bar that it goes on. */
void draw_highlight(struct glyphs *line);
void draw_selection_bar(int y, int x, int width);

/* Draws an empty frame, and returns the room inside it. */
struct area draw_frame(struct area area, struct style style);

/* Sets a label into the top or bottom line of a frame, at its left or right end. */
void draw_label(struct area frame, int y, bool right, const struct glyphs *label);

/* Draws text in as many lines as it needs, of which `skip` lie above the area. Returns how many
 * that is, whether or not they fit. */
int draw_wrapped(struct area area, int skip, const char *text, struct style style);

/* Adds "KEY what" pairs, which end with NULL, as far as they fit in `width`. */
void draw_add_hints(struct glyphs *line, int width, const char *const *pairs);

/* Adds a separator unless the line is empty. */
void draw_add_dot(struct glyphs *line);
