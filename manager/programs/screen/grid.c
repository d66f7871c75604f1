#include "programs/screen/grid.h"

#include <stdlib.h>
#include <sys/param.h>

void grid_init(struct grid *grid, struct screen_size size)
{
    *grid = (struct grid){.rows = size.rows, .columns = size.columns};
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

int grid_used_rows(const struct grid *grid, bool alternate)
{
    const struct line *lines = grid->screens[alternate];
    int count = grid->rows;
    while (count > 0 && !lines[count - 1].used && !lines[count - 1].fill)
        count--;
    return count;
}

static struct area clip(const struct grid *grid, struct area area)
{
    return (struct area){MAX(area.top, 0), MIN(area.bottom, grid->rows), MAX(area.left, 0),
                         MIN(area.right, grid->columns)};
}

void grid_erase(struct grid *grid, struct area area, uint32_t background)
{
    area = clip(grid, area);
    for (int row = area.top; row < area.bottom; row++)
        line_erase(grid_line(grid, row), area.left, area.right, grid->columns, background);
}

static void scroll_rows(struct grid *grid, struct area area, int count, uint32_t background)
{
    int distance = MIN(abs(count), area.bottom - area.top), step = count > 0 ? 1 : -1;
    int first = count > 0 ? area.top : area.bottom - 1;
    bool whole_rows = area.left == 0 && area.right == grid->columns;
    for (int i = 0; i < area.bottom - area.top - distance; i++) {
        struct line *target = grid_line(grid, first + i * step), *source = target + distance * step;
        if (whole_rows) {
            struct line replaced = *target;
            *target = *source;
            *source = replaced;
        } else {
            line_copy(target, area.left, source, area.left, area.right);
        }
    }
    if (count > 0)
        area.top = area.bottom - distance;
    else
        area.bottom = area.top + distance;
    grid_erase(grid, area, background);
}

static void scroll_columns(struct grid *grid, struct area area, int count, uint32_t background)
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
        line->wrapped = wrapped;
    }
}

void grid_scroll(struct grid *grid, struct area area, int rows, int columns, uint32_t background)
{
    area = clip(grid, area);
    if (area.top >= area.bottom || area.left >= area.right)
        return;
    if (rows)
        scroll_rows(grid, area, rows, background);
    if (columns)
        scroll_columns(grid, area, columns, background);
}

void grid_remember(struct grid *grid, int rows)
{
    for (int row = 0; !grid->alternate && row < MIN(rows, grid->rows); row++) {
        const struct line *line = grid_line(grid, row);
        bool runs_on = row + 1 < grid->rows && line_runs_on(line, line + 1, grid->columns);
        if (!line->foreign)
            history_push(&grid->history, line, runs_on, grid->columns, &grid->links);
    }
}
