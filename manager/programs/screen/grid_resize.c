/* Lays the screens out for another size, as terminals do when their window is resized. */
#include "programs/screen/grid.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    PULLED_ROWS_MAX = 2 * SCREEN_SIDE_MAX
};

/* Rows of the new width, as they are filled. */
struct layout {
    struct line *lines;
    int count, capacity;
    int columns;
    bool runs_on; /* the next text continues the last row */
    struct place cursor;
};

static struct line *new_row(struct layout *layout)
{
    if (layout->count == layout->capacity) {
        layout->capacity = 2 * layout->capacity + 64;
        layout->lines = xresize(layout->lines, (size_t)layout->capacity, sizeof(struct line));
    }
    layout->lines[layout->count] = (struct line){0};
    return &layout->lines[layout->count++];
}

/* Adds an old row and frees it. `cursor` is the cursor's column in it, or -1. */
static void lay_out(struct layout *layout, struct line *old, int cursor)
{
    struct line *row = layout->runs_on ? &layout->lines[layout->count - 1] : new_row(layout);
    for (int column = 0; column < old->used; column++) {
        const struct cell *cell = &old->cells[column];
        if (row->used + cell->width > layout->columns) {
            row->wrapped = true;
            row = new_row(layout);
        }
        if (column == cursor)
            layout->cursor = (struct place){layout->count - 1, row->used};
        if (cell->width)
            line_put(row, row->used, cell);
    }
    if (cursor >= old->used) {
        int column = row->used + cursor - old->used;
        int limit = cursor == old->used ? layout->columns : layout->columns - 1;
        layout->cursor = (struct place){layout->count - 1, MIN(column, limit)};
    }
    row->fill = old->fill;
    row->foreign = old->foreign;
    layout->runs_on = old->wrapped;
    line_free(old);
}

/* Starts the layout with the history's last `wanted` lines, and any line that runs on into the
 * screen. */
static void pull_history(struct grid *grid, struct layout *layout, int wanted)
{
    autofree struct line *pulled = xalloc(PULLED_ROWS_MAX * sizeof(*pulled));
    int count = 0;
    for (const struct history_row *row; count < PULLED_ROWS_MAX; count++) {
        row = history_newest(&grid->history);
        if (!row || (!row->runs_on && wanted-- <= 0))
            break;
        history_pop(&grid->history, &pulled[count], &grid->links);
    }
    while (count > 0)
        lay_out(layout, &pulled[--count], -1);
}

static void reflow_primary(struct grid *grid, struct screen_size size, struct place *cursor)
{
    struct layout layout = {.columns = size.columns};
    struct line *old = grid->screens[0];
    int used = MAX(grid_used_rows(grid, false), cursor->row + 1);
    /* A full screen stays full, with the history coming back into view. */
    pull_history(grid, &layout, used == grid->rows ? size.rows : 0);
    for (int row = 0; row < used; row++) {
        old[row].wrapped = row + 1 < used && line_runs_on(&old[row], &old[row + 1], grid->columns);
        lay_out(&layout, &old[row], row == cursor->row ? cursor->column : -1);
    }
    for (int row = used; row < grid->rows; row++)
        line_free(&old[row]);
    free(old);

    int top = MIN(MAX(layout.count - size.rows, 0), layout.cursor.row);
    grid->screens[0] = xalloc((size_t)size.rows * sizeof(struct line));
    for (int i = 0; i < layout.count; i++) {
        struct line *line = &layout.lines[i];
        if (i < top && !line->foreign)
            history_push(&grid->history, line, line->wrapped, size.columns, &grid->links);
        if (i >= top && i < top + size.rows)
            grid->screens[0][i - top] = *line;
        else
            line_free(line);
    }
    free(layout.lines);
    *cursor = (struct place){layout.cursor.row - top, layout.cursor.column};
}

static void crop_alternate(struct grid *grid, struct screen_size size)
{
    struct line *old = grid->screens[1];
    int top = grid->alternate ? MAX(grid->cursor.row + 1 - size.rows, 0) : 0;
    grid->screens[1] = xalloc((size_t)size.rows * sizeof(struct line));
    for (int row = 0; row < grid->rows; row++) {
        line_erase(&old[row], size.columns, grid->columns, grid->columns, old[row].fill);
        if (row >= top && row < top + size.rows)
            grid->screens[1][row - top] = old[row];
        else
            line_free(&old[row]);
    }
    free(old);
}

static void keep_inside(struct place *place, struct screen_size size)
{
    *place = (struct place){MIN(place->row, size.rows - 1), MIN(place->column, size.columns - 1)};
}

void grid_resize(struct grid *grid, struct screen_size size)
{
    reflow_primary(grid, size, grid->alternate ? &grid->saved[0] : &grid->cursor);
    crop_alternate(grid, size);
    if (grid->alternate)
        keep_inside(&grid->cursor, size);
    keep_inside(&grid->saved[0], size);
    keep_inside(&grid->saved[1], size);
    grid->rows = size.rows;
    grid->columns = size.columns;
}
