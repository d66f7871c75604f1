/* Cursor movement, wrapping, tabs, margins and character sets: libvterm's state layer, drawing on
 * our grid.
 *
 * libvterm never sees the program's bytes, on some of which it crashes or hangs. It gets ASCII,
 * a stand-in of the right width for any other character, and sequences that are written anew. */
#pragma once

#include "programs/screen/grid.h"
#include "session/term/modes.h"

struct cursor;

/* It starts at the grid's cursor, in these modes. Both outlive it; make a new one after a resize.
 */
NEVER_NULL struct cursor *cursor_new(struct grid *grid, const struct modes *modes);
void cursor_free(struct cursor *cursor);

/* Printable ASCII, and the controls from BS to CR. */
void cursor_print(struct cursor *cursor, const char *ascii, size_t len, uint16_t link);
void cursor_control(struct cursor *cursor, char control);

/* Any printable character. */
void cursor_put(struct cursor *cursor, uint32_t character, uint16_t link);

/* Acts on a sequence that moves, erases or scrolls, and ignores any other. The modes must have
 * seen it first. */
void cursor_sequence(struct cursor *cursor, const struct token *token);

void cursor_move(struct cursor *cursor, struct place place);
