/* A program's output on its way to the user's terminal: filtered, with its modes tracked. */
#pragma once

#include "session/term/modes.h"

struct term_output;

NEVER_NULL struct term_output *term_output_new(void);
void term_output_free(struct term_output *output);

/* From now on, no notification in box's name passes. Not for output that box's own have joined. */
void term_output_drop_forgeries(struct term_output *output);

/* Appends what may reach the user's terminal: all but requests to read the clipboard. A sequence
 * that is split across calls is held back until it is whole. */
void term_output_feed(struct term_output *output, const char *bytes, size_t len, struct buf *out);

/* Append what takes a terminal from the tracked modes back to normal, and forth. Both append
 * nothing if the program has changed nothing. */
void term_output_undo(const struct term_output *output, struct buf *out);
void term_output_redo(const struct term_output *output, struct buf *out);

/* Whether a terminal that has had the output so far is in the middle of a sequence. */
bool term_output_is_open(const struct term_output *output);

/* Call it when the terminal's size has changed. */
void term_output_resized(struct term_output *output);

NEVER_NULL const struct modes *term_output_modes(const struct term_output *output);

/* Has `watcher` told of each token that passes, right after it has joined the end of `out`. Text
 * may have SGR and EL sequences in it. A query may be cut out of `out` again: what is left around
 * it never joins into a new sequence. */
typedef void term_watcher(void *data, const struct token *token, const struct buf *out);
void term_output_watch(struct term_output *output, term_watcher *watcher, void *data);
