/* The path of the program's output: from the PTY, through the filter, to the viewers and the
 * screen. Every byte that an agent prints passes here, so `make bench BENCH=terminal` measures it.
 */
#pragma once

#include "programs/supervisor/terminal_private.h"

/* Creates the terminal's `output`. */
void terminal_output_init(struct terminal *terminal);

/* The callback for the terminal's `readable` event. */
void terminal_output_on_readable(evutil_socket_t fd, short what, void *data);

/* Passes on all that the PTY holds now, however far behind the viewers are. */
void terminal_output_drain(struct terminal *terminal);
