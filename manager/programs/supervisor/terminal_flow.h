/* Flow control for the program on a terminal: whether its output is read, and which viewer may
 * write to its PTY. This also resizes the PTY, and resumes a suspended program. */
#pragma once

#include "programs/supervisor/terminal_private.h"

/* Call this after anything that may let the output flow, hold it up, or let the terminal end. */
void terminal_update_flow(struct terminal *terminal);

/* Tells each viewer whether it may write plain keys to the PTY itself, if that has changed. */
void terminal_update_direct_input(struct terminal *terminal);

/* Resizes the PTY and the screen. A size without rows or columns is ignored. */
void terminal_set_size(struct terminal *terminal, struct winsize size);

/* Returns the PTY's size for box-screen, with the usual 80 by 24 where none is set. */
struct screen_size terminal_screen_size(struct winsize size);

/* Resumes the program if it is suspended. */
void terminal_resume(struct terminal *terminal);
