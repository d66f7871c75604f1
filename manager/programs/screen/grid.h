/* What a terminal shows and remembers: both screens, the history, and where the cursor is. */
#pragma once

#include "programs/screen/history.h"
#include "session/protocol/screen.h"

struct place {
    int row, column; /* from 0 */
};

/* The ends are exclusive. */
struct area {
    int top, bottom, left, right;
};

struct grid {
    int rows, columns;
    struct line *screens[2]; /* the primary and the alternate one */
    bool alternate;
    struct place cursor;   /* one column past the edge while a wrap is pending */
    struct place saved[2]; /* of each screen */
    struct history history;
    struct links links;
};

void grid_init(struct grid *grid, struct screen_size size);
void grid_free(struct grid *grid);

/* A row of the screen that is shown. */
static inline struct line *grid_line(const struct grid *grid, int row)
{
    return &grid->screens[grid->alternate][row];
}

/* How many rows of a screen reach down to the last one with anything in it. */
int grid_used_rows(const struct grid *grid, bool alternate);

/* Both cut the area down to the screen. Scrolling goes up and left for positive counts. */
void grid_erase(struct grid *grid, struct area area, uint32_t background);
void grid_scroll(struct grid *grid, struct area area, int rows, int columns, uint32_t background);

/* Copies the first rows of the primary screen into the history, if that screen is shown. */
void grid_remember(struct grid *grid, int rows);

/* Wraps the primary screen's text anew, and cuts or pads the alternate screen. */
void grid_resize(struct grid *grid, struct screen_size size);
