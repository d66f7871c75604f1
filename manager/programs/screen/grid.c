#include "programs/screen/grid.h"

#include <stdlib.h>
#include <sys/param.h>

void grid_init(struct grid *grid, struct screen_size size)
{
    *grid = (struct grid){.rows = size.rows, .columns = size.columns, .shown = PRIMARY_SCREEN};

    for (size_t i = 0; i < COUNT(grid->screens); i++)
        grid->screens[i] = xalloc((size_t)size.rows * sizeof(struct line));
    history_init(&grid->history);
}

void grid_free(struct grid *grid)
{
    for (size_t i = 0; i < COUNT(grid->screens); i++) {
        for (int row = 0; row < grid->rows; row++)
            line_free(&grid->screens[i][row]);
        free(grid->screens[i]);
    }

    history_clear(&grid->history);
    links_free(&grid->links);
}

struct area grid_whole_area(const struct grid *grid)
{
    return (struct area){.bottom = grid->rows, .right = grid->columns};
}

static bool is_empty(const struct line *line)
{
    return line->used == 0 && line->fill == 0;
}

int grid_used_rows(const struct grid *grid)
{
    const struct line *lines = grid->screens[PRIMARY_SCREEN];
    int count = grid->rows;

    while (count > 0 && is_empty(&lines[count - 1]))
        count--;
    return count;
}

static struct area clip(const struct grid *grid, struct area area)
{
    return (struct area){
        .top = MAX(area.top, 0),
        .bottom = MIN(area.bottom, grid->rows),
        .left = MAX(area.left, 0),
        .right = MIN(area.right, grid->columns),
    };
}

void grid_erase(struct grid *grid, struct area area, uint32_t background)
{
    area = clip(grid, area);

    for (int row = area.top; row < area.bottom; row++)
        line_erase(grid_line(grid, row), area.left, area.right, grid->columns, background);
}

/* Moves the area's part of one row to another. What is left in the source is undefined. */
static inline void move_row(struct grid *grid, struct area area, int target_row, int source_row)
{
    struct line *target = grid_line(grid, target_row);
    struct line *source = grid_line(grid, source_row);

    if (area.left > 0 || area.right < grid->columns) {
        line_copy(target, area.left, source, area.left, area.right);
        return;
    }

    /* Whole rows trade places, which copies no cells. */
    struct line replaced = *target;
    *target = *source;
    *source = replaced;
}

static void scroll_up(struct grid *grid, struct area area, int count, uint32_t background)
{
    int distance = MIN(count, area.bottom - area.top);

    for (int row = area.top; row < area.bottom - distance; row++)
        move_row(grid, area, row, row + distance);

    area.top = area.bottom - distance;
    grid_erase(grid, area, background);
}

static void scroll_down(struct grid *grid, struct area area, int count, uint32_t background)
{
    int distance = MIN(count, area.bottom - area.top);

    for (int row = area.bottom - 1; row >= area.top + distance; row--)
        move_row(grid, area, row, row - distance);

    area.bottom = area.top + distance;
    grid_erase(grid, area, background);
}

/* A positive count goes to the left. */
static void scroll_sideways(struct grid *grid, struct area area, int count, uint32_t background)
{
    int distance = MIN(abs(count), area.right - area.left);

    for (int row = area.top; row < area.bottom; row++) {
        struct line *line = grid_line(grid, row);
        bool wrapped = line->wrapped;

        if (count > 0) {
            line_copy(line, area.left, line, area.left + distance, area.right);
            line_erase(line, area.right - distance, area.right, grid->columns, background);
        } else {
            line_copy(line, area.left + distance, line, area.left, area.right - distance);
            line_erase(line, area.left, area.left + distance, grid->columns, background);
        }

        /* Erasing may have cleared this, but the text still continues in the next row. */
        line->wrapped = wrapped;
    }
}

void grid_scroll(struct grid *grid, struct area area, int rows, int columns, uint32_t background)
{
    area = clip(grid, area);
    if (area.top >= area.bottom || area.left >= area.right)
        return;

    if (rows > 0)
        scroll_up(grid, area, rows, background);
    else if (rows < 0)
        scroll_down(grid, area, -rows, background);

    if (columns != 0)
        scroll_sideways(grid, area, columns, background);
}

void grid_copy_to_history(struct grid *grid, int rows)
{
    if (grid->shown != PRIMARY_SCREEN)
        return;

    for (int row = 0; row < MIN(rows, grid->rows); row++) {
        const struct line *line = grid_line(grid, row);
        if (line->foreign)
            continue;

        bool wrapped = row + 1 < grid->rows && line_wraps_into(line, line + 1, grid->columns);
        history_push(&grid->history, line, wrapped, grid->columns, &grid->links);
    }
}
