/* Lays the screens out for another size, as terminals do when their window is resized. */
#include "programs/screen/grid.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    HISTORY_ROWS_TAKEN_MAX = 2 * SCREEN_SIDE_MAX,
    LAYOUT_GROWTH = 64,
    NO_CURSOR = -1
};

/* The rows of the new width, as they are being filled. There may be more than fit the screen. */
struct layout {
    struct line *lines;
    int count;
    int capacity;
    int columns;
    bool continues_last_row; /* the old row that was added last has wrapped */
    struct position cursor;
};

static struct line *add_row(struct layout *layout)
{
    if (layout->count == layout->capacity) {
        layout->capacity = 2 * layout->capacity + LAYOUT_GROWTH;
        layout->lines = xresize(layout->lines, (size_t)layout->capacity, sizeof(struct line));
    }

    struct line *row = &layout->lines[layout->count++];
    *row = (struct line){0};
    return row;
}

static void put_cursor_in_last_row(struct layout *layout, int column)
{
    layout->cursor = (struct position){.row = layout->count - 1, .column = column};
}

/* Adds the text of an old row to the layout, and frees that row. `cursor_column` is where the
 * cursor stands in it, or NO_CURSOR. */
static void lay_out_row(struct layout *layout, struct line *old, int cursor_column)
{
    if (!layout->continues_last_row)
        add_row(layout);
    struct line *row = &layout->lines[layout->count - 1];

    for (int column = 0; column < old->used; column++) {
        const struct cell *cell = &old->cells[column];

        if (row->used + cell->width > layout->columns) {
            row->wrapped = true;
            row = add_row(layout);
        }
        if (column == cursor_column)
            put_cursor_in_last_row(layout, row->used);
        if (cell->width > 0)
            line_put(row, row->used, cell);
    }

    /* A cursor right after the text may end up past the edge, with a wrap pending. One that is
     * further away keeps its distance, as far as the row allows. */
    if (cursor_column == old->used) {
        put_cursor_in_last_row(layout, MIN(row->used, layout->columns));
    } else if (cursor_column > old->used) {
        int distance = cursor_column - old->used;
        put_cursor_in_last_row(layout, MIN(row->used + distance, layout->columns - 1));
    }

    row->fill = old->fill;
    row->foreign = old->foreign;
    layout->continues_last_row = old->wrapped;
    line_free(old);
}

/* Moves the end of the history into the layout: the rows that wrap into the screen, and
 * `line_count` whole lines before those. */
static void lay_out_history(struct grid *grid, struct layout *layout, int line_count)
{
    autofree struct line *taken = xalloc(HISTORY_ROWS_TAKEN_MAX * sizeof(*taken));
    int count = 0;

    while (count < HISTORY_ROWS_TAKEN_MAX) {
        const struct history_row *row = history_newest(&grid->history);
        if (!row)
            break;

        /* A row that does not wrap is the end of another line. */
        if (!row->wrapped) {
            if (line_count == 0)
                break;
            line_count--;
        }

        history_pop(&grid->history, &taken[count], &grid->links);
        count++;
    }

    /* They have come newest first. */
    for (int i = count - 1; i >= 0; i--)
        lay_out_row(layout, &taken[i], NO_CURSOR);
}

/* Moves the first `used` rows of the primary screen into the layout, and frees that screen. */
static void lay_out_screen(struct grid *grid, struct layout *layout, int used,
                           struct position cursor)
{
    struct line *old = TAKE(grid->screens[PRIMARY_SCREEN]);

    for (int row = 0; row < used; row++) {
        bool has_next = row + 1 < used;

        old[row].wrapped = has_next && line_wraps_into(&old[row], &old[row + 1], grid->columns);
        lay_out_row(layout, &old[row], row == cursor.row ? cursor.column : NO_CURSOR);
    }

    for (int row = used; row < grid->rows; row++)
        line_free(&old[row]);
    free(old);
}

/* Makes the new primary screen of the layout's rows from `top` on, and frees the layout. The rows
 * above go to the history, and those that do not fit below are lost. */
static void install_layout(struct grid *grid, struct layout *layout, int top, int rows)
{
    struct line *screen = xalloc((size_t)rows * sizeof(struct line));

    for (int i = 0; i < layout->count; i++) {
        struct line *line = &layout->lines[i];

        if (i >= top && i < top + rows) {
            screen[i - top] = *line;
            continue;
        }

        if (i < top && !line->foreign)
            history_push(&grid->history, line, line->wrapped, layout->columns, &grid->links);
        line_free(line);
    }

    free(layout->lines);
    grid->screens[PRIMARY_SCREEN] = screen;
}

/* `cursor` is the primary screen's cursor. It moves with the text that it stands in. */
static void reflow_primary(struct grid *grid, struct screen_size size, struct position *cursor)
{
    struct layout layout = {.columns = size.columns};
    int used = MAX(grid_used_rows(grid), cursor->row + 1);

    /* A full screen stays full, with the history coming back into view. */
    bool is_full = used == grid->rows;
    lay_out_history(grid, &layout, is_full ? size.rows : 0);
    lay_out_screen(grid, &layout, used, *cursor);

    /* Show the last rows, unless that would hide the cursor. */
    int top = MAX(layout.count - size.rows, 0);
    top = MIN(top, layout.cursor.row);
    install_layout(grid, &layout, top, size.rows);

    cursor->row = layout.cursor.row - top;
    cursor->column = layout.cursor.column;
}

static void crop_alternate(struct grid *grid, struct screen_size size)
{
    struct line *old = grid->screens[ALTERNATE_SCREEN];
    struct line *screen = xalloc((size_t)size.rows * sizeof(struct line));

    /* Drop rows at the top only as far as needed to keep the cursor in view. */
    int top = 0;
    if (grid->shown == ALTERNATE_SCREEN)
        top = MAX(grid->cursor.row + 1 - size.rows, 0);

    for (int row = 0; row < grid->rows; row++) {
        line_erase(&old[row], size.columns, grid->columns, grid->columns, old[row].fill);

        if (row >= top && row < top + size.rows)
            screen[row - top] = old[row];
        else
            line_free(&old[row]);
    }

    free(old);
    grid->screens[ALTERNATE_SCREEN] = screen;
}

static void keep_on_screen(struct position *position, struct screen_size size)
{
    position->row = MIN(position->row, size.rows - 1);
    position->column = MIN(position->column, size.columns - 1);
}

void grid_resize(struct grid *grid, struct screen_size size)
{
    if (grid->shown == PRIMARY_SCREEN)
        reflow_primary(grid, size, &grid->cursor);
    else
        reflow_primary(grid, size, &grid->saved_cursors[PRIMARY_SCREEN]);
    crop_alternate(grid, size);

    if (grid->shown == ALTERNATE_SCREEN)
        keep_on_screen(&grid->cursor, size);
    keep_on_screen(&grid->saved_cursors[PRIMARY_SCREEN], size);
    keep_on_screen(&grid->saved_cursors[ALTERNATE_SCREEN], size);

    grid->rows = size.rows;
    grid->columns = size.columns;
}
