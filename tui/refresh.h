/* Keeps what the menu shows up to date without ever making it wait: the list of boxes, the selected
 * box's screen, and the measurements of meter.h. */
#pragma once

#include "tui/listing.h"
#include "tui/meter.h"
#include "tui/preview.h"

struct refresh;

/* It updates `listing`, but only within refresh_step and refresh_list_now. It lasts until the
 * program ends. Returns NULL on failure. */
struct refresh *refresh_new(struct listing *listing, struct error *err);

/* Returns a descriptor that is readable when refresh_step has results to take in. */
int refresh_fd(const struct refresh *refresh);

/* Takes results in and starts what is due. Returns the milliseconds until more is due. */
int refresh_step(struct refresh *refresh);

/* Reads the list and waits for it, for when the user has just changed something. */
int refresh_list_now(struct refresh *refresh, struct error *err);

/* Returns why the list is out of date, or NULL. */
const char *refresh_error(const struct refresh *refresh);

struct measurements refresh_measurements(const struct refresh *refresh,
                                         const struct box_summary *box);

/* Whether there is any point in asking for the box's screen. */
bool refresh_may_have_preview(const struct box_summary *box);

/* Returns the selected box's screen, or NULL while that is being fetched. */
const struct preview *refresh_preview(const struct refresh *refresh, const struct box_summary *box);
