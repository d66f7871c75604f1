/* Which viewers the program has to wait for, with its output and for replies to its queries.
 *
 * The program runs at the pace of its fastest viewer, as it would at that of a slow terminal. It
 * may run some way ahead of a viewer that pauses. A viewer that has stalled is not waited for, and
 * is sent no queries. */
#pragma once

#include "programs/supervisor/terminal_private.h"

/* Call this for each sign that the viewer's terminal is taking output. */
void viewer_note_progress(struct viewer *viewer);

bool viewer_has_stalled(const struct viewer *viewer);

/* Whether so much output waits for the viewer that it should be dropped. */
bool viewer_is_too_far_behind(const struct viewer *viewer);

/* Returns the viewer whose terminal should answer the next queries, or NULL. */
struct viewer *viewers_pick_answerer(const struct terminal *terminal);

/* Whether the program should wait: some viewers have not stalled, and all of those are behind. */
bool viewers_are_all_behind(const struct terminal *terminal);

/* Whether a viewer that still takes output has more to come. */
bool viewers_have_output_pending(const struct terminal *terminal);

/* Sets the stall timer if a viewer may be stalling, or if the terminal `is_waiting` for viewers. */
void viewers_start_stall_timer(struct terminal *terminal, bool is_waiting);

/* Call this for each viewer when the stall timer fires. */
void viewer_count_tick(struct viewer *viewer);
