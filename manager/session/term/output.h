/* Filters a program's output on its way to the user's terminal, and tracks the modes that it sets.
 */
#pragma once

#include "session/term/modes.h"

struct term_output;

NEVER_NULL struct term_output *term_output_new(void);
void term_output_free(struct term_output *output);

/* From now on, drops the notifications that claim to come from box. Do not use this on output that
 * already contains box's own. */
void term_output_drop_forgeries(struct term_output *output);

/* Appends what may reach the user's terminal, which is all but requests to read the clipboard. A
 * sequence that is split across calls is held back until it is complete. */
void term_output_feed(struct term_output *output, const char *bytes, size_t len, struct buf *out);

/* These append the sequences that take a terminal out of the tracked modes, and back into them.
 * Both append nothing if the program has changed nothing. */
void term_output_undo(const struct term_output *output, struct buf *out);
void term_output_redo(const struct term_output *output, struct buf *out);

/* Whether a terminal that has read the output so far is in the middle of a sequence. */
bool term_output_is_open(const struct term_output *output);

/* Call this when the terminal's size has changed. */
void term_output_resized(struct term_output *output);

NEVER_NULL const struct modes *term_output_modes(const struct term_output *output);

/* A watcher is called for each token that passes, right after it has been appended to `out`. A text
 * token may have SGR and EL sequences in it. The watcher may cut a query out of `out` again: the
 * bytes on either side of a query never join into a new sequence. */
typedef void term_watcher(void *data, const struct token *token, const struct buf *out);
void term_output_watch(struct term_output *output, term_watcher *watcher, void *data);
