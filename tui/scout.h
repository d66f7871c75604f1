/* Keeps what the menu shows up to date without ever making it wait: the list, the selected box's
 * screen, CPU and memory, and sizes. */
#pragma once

#include "tui/listing.h"
#include "tui/preview.h"

/* What is known about a box beyond its summary. */
struct figures {
    int cpu_percent; /* of one core, or -1 */
    uint64_t memory; /* or 0 */
    uint64_t size, sessions;
};

struct scout;

/* It updates `listing`, but only within scout_step and scout_reload. */
struct scout *scout_new(struct listing *listing, struct error *err);

/* Readable when scout_step has results to take in. */
int scout_fd(const struct scout *scout);

/* Takes results in and starts what is due. Returns the milliseconds until more is. */
int scout_step(struct scout *scout);

/* Reads the list at once, after something has changed it. */
int scout_reload(struct scout *scout, struct error *err);

struct figures scout_figures(const struct scout *scout, const struct box_summary *box);

/* NULL while it is being fetched. */
const struct preview *scout_preview(const struct scout *scout, const struct box_summary *box);

/* Why the list is out of date, or NULL. */
const char *scout_trouble(const struct scout *scout);
