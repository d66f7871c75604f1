/* What a terminal shows and remembers: both screens, the history, and the cursor's position. */
#pragma once

#include "programs/screen/history.h"
#include "session/protocol/screen.h"
#include "session/term/modes.h"

/* Both count from 0. */
struct position {
    int row;
    int column;
};

/* `bottom` and `right` lie just outside the area. */
struct area {
    int top;
    int bottom;
    int left;
    int right;
};

struct grid {
    int rows;
    int columns;
    struct line *screens[SCREEN_INDEX_COUNT]; /* each is an array of `rows` lines */
    enum screen_index shown;

    /* After text has filled the last column, a wrap is pending: the next character starts a new
     * row. Until then, the cursor's column is `columns`. */
    struct position cursor;
    struct position saved_cursors[SCREEN_INDEX_COUNT];

    struct history history;
    struct links links;
};

void grid_init(struct grid *grid, struct screen_size size);
void grid_free(struct grid *grid);

/* A row of the screen that is shown. */
static inline struct line *grid_line(const struct grid *grid, int row)
{
    return &grid->screens[grid->shown][row];
}

struct area grid_whole_area(const struct grid *grid);

/* How many rows the primary screen has, down to the last one that is not empty. */
int grid_used_rows(const struct grid *grid);

/* These two act on the screen that is shown, and clip the area to it. Positive counts scroll the
 * content up and to the left. */
void grid_erase(struct grid *grid, struct area area, uint32_t background);
void grid_scroll(struct grid *grid, struct area area, int rows, int columns, uint32_t background);

/* Copies the first rows of the primary screen into the history, if that screen is shown. */
void grid_copy_to_history(struct grid *grid, int rows);

/* Wraps the primary screen's text again for the new width, and crops or pads the alternate screen.
 */
void grid_resize(struct grid *grid, struct screen_size size);
