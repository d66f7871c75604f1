/* Cursor movement, wrapping, tabs, margins and character sets. libvterm's state layer does this
 * work, and draws on our grid through callbacks.
 *
 * libvterm never sees the program's own bytes, because it crashes or hangs on some input. It gets
 * only ASCII, a stand-in of the right width for any other character, and sequences that this module
 * has written itself. */
#pragma once

#include "programs/screen/grid.h"

struct cursor;

/* Starts at the grid's cursor, in these modes. Both must outlive the cursor. After the grid has
 * been resized, make a new cursor. */
NEVER_NULL struct cursor *cursor_new(struct grid *grid, const struct modes *modes);
void cursor_free(struct cursor *cursor);

/* Prints printable ASCII. `link` is a number from links_add, or 0. */
void cursor_print_ascii(struct cursor *cursor, const char *ascii, size_t len, uint16_t link);

/* Prints a printable character beyond ASCII. */
void cursor_print_character(struct cursor *cursor, uint32_t character, uint16_t link);

/* Acts on a control character from BS to CR. */
void cursor_control(struct cursor *cursor, char control);

/* Acts on a sequence that moves, erases or scrolls, and ignores any other. modes_track must have
 * seen the sequence first. */
void cursor_sequence(struct cursor *cursor, const struct token *token);

/* The position counts from the screen's corner, whatever the margins are. */
void cursor_move(struct cursor *cursor, struct position position);

/* The position from which a program's coordinates count: in origin mode, the margins' corner. */
struct position cursor_origin(const struct modes *modes);
