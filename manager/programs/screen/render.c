/* Turns the emulator's state into the sequences that give a real terminal the same state. That
 * terminal may have another size than the emulator. */
#include "programs/screen/emulator.h"

#include "programs/screen/render_text.h"

#include <sys/param.h>

#define CURSOR_HOME "\033[H"
#define CURSOR_RIGHT "\033[C"
#define SAVE_CURSOR "\0337"
#define ERASE_REST_OF_ROW "\033[K"
#define ERASE_REST_OF_SCREEN "\033[J"
#define RESET_PEN "\033[0m"

/* The history */

/* Whether the history's last line would wrap exactly into the screen's first row, in a terminal
 * that is `columns` wide. */
static bool history_wraps_into_screen(const struct grid *grid, int columns)
{
    if (columns != grid->columns || grid->screens[PRIMARY_SCREEN][0].used == 0)
        return false;

    const struct history_row *row = history_newest(&grid->history);
    while (row && row->wrapped) {
        if (row->columns != columns)
            return false;
        row = history_older(row);
    }
    return true;
}

/* Rows that wrap into each other are printed as one line, so that the terminal knows them as one
 * and wraps them to its own width. */
static void draw_history(const struct grid *grid, int columns, struct buf *out)
{
    const struct history_row *oldest = history_oldest(&grid->history);

    for (const struct history_row *row = oldest; row; row = history_newer(row)) {
        bool continues = row->wrapped;
        if (continues && !history_newer(row))
            continues = history_wraps_into_screen(grid, columns);

        buf_add(out, row->text, row->len);
        if (!continues)
            buf_add_text(out, "\r\n");
    }
}

/* The screens */

/* A terminal with fewer rows than the emulator shows the part from this row on, which includes the
 * cursor. */
static int first_visible_row(const struct grid *grid, struct screen_size size)
{
    return MAX(grid->cursor.row + 1 - size.rows, 0);
}

static void draw_row(const struct grid *grid, const struct line *line, int columns,
                     bool follows_wrap, struct buf *out)
{
    line_write(line, 0, columns, &grid->links, out);

    /* A row that a wrap has scrolled in has the background of the character that wrapped. */
    if (follows_wrap && line->used < columns && !line->fill)
        buf_add_text(out, ERASE_REST_OF_ROW);
}

/* Prints exactly as many rows as the terminal has. Wherever its cursor was, they then fill its
 * screen, and what it showed before has scrolled into its own history. */
static void draw_screen(const struct grid *grid, enum screen_index screen, struct screen_size size,
                        struct buf *out)
{
    const struct line *lines = grid->screens[screen];
    int first = first_visible_row(grid, size);
    int end = first + size.rows;
    bool wraps = true; /* the history may have wrapped into the first row */

    for (int row = first; row < end; row++) {
        if (row < grid->rows)
            draw_row(grid, &lines[row], size.columns, wraps, out);

        wraps = row + 1 < grid->rows && size.columns == grid->columns &&
                line_wraps_into(&lines[row], &lines[row + 1], size.columns);
        if (row + 1 < end && !wraps)
            buf_add_text(out, "\r\n");
    }
}

/* The cursor */

/* Appends "ROW;COLUMN", counted from 1 at `origin`. */
static void write_coordinates(struct position position, struct position origin, struct buf *out)
{
    int row = MAX(position.row - origin.row, 0);
    int column = MAX(position.column - origin.column, 0);

    buf_printf(out, "%d;%d", row + 1, column + 1);
}

static void move_to(struct position position, struct position origin, struct buf *out)
{
    buf_add_text(out, "\033[");
    write_coordinates(position, origin, out);
    buf_add_char(out, 'H');
}

static void draw_saved_cursor(const struct emulator *emulator, struct position origin,
                              struct buf *out)
{
    enum screen_index screen = emulator->grid.shown;
    struct position saved = emulator->grid.saved_cursors[screen];
    if (saved.row == 0 && saved.column == 0)
        return;

    move_to(saved, origin, out);
    pen_write(&emulator->modes.saved[screen].pen, out);
    buf_add_text(out, SAVE_CURSOR RESET_PEN);
}

static void draw_cursor(const struct grid *grid, struct screen_size size, struct position origin,
                        struct buf *out)
{
    struct position cursor = grid->cursor;
    const struct line *line = grid_line(grid, cursor.row);
    const struct cell *last = line_cell(line, grid->columns - 1);

    bool wrap_pending = cursor.column == grid->columns && size.columns == grid->columns && last;
    if (!wrap_pending) {
        move_to(cursor, origin, out);
        return;
    }

    /* Only printing into the last column leaves a wrap pending, so print that character again. */
    cursor.column -= last->width;
    move_to(cursor, origin, out);
    line_write(line, cursor.column, grid->columns, &grid->links, out);
}

/* Everything */

/* The size that the request gives for the terminal, or the emulator's own if that is unusable. */
static struct screen_size terminal_size(const struct grid *grid,
                                        const struct screen_request *request)
{
    struct screen_size size = request->size;

    if (size.rows < 1 || size.columns < 1 || size.rows > SCREEN_SIDE_MAX)
        return (struct screen_size){.rows = grid->rows, .columns = grid->columns};
    return size;
}

static void clear_terminal(const struct screen_request *request, struct buf *out)
{
    buf_add_text(out, request->form == FORM_REPLACE ? CURSOR_HOME : "\r");

    /* The first row is erased by itself, because tmux takes erasing from the corner for a new page,
     * and would move the screen into its history. */
    buf_add_text(out, ERASE_REST_OF_ROW CURSOR_RIGHT ERASE_REST_OF_SCREEN "\r");
}

static void draw_both_screens(const struct emulator *emulator, struct screen_size size,
                              struct buf *out)
{
    const struct grid *grid = &emulator->grid;
    bool shows_alternate = grid->shown == ALTERNATE_SCREEN;

    draw_screen(grid, PRIMARY_SCREEN, size, out);

    /* The terminal saves its cursor as it switches screens, so put that in its place first. */
    if (shows_alternate) {
        struct position corner = {.row = first_visible_row(grid, size)};
        move_to(grid->saved_cursors[PRIMARY_SCREEN], corner, out);
    }
    modes_redo_screen(&emulator->modes, out);

    if (shows_alternate) {
        buf_add_text(out, CURSOR_HOME ERASE_REST_OF_SCREEN);
        draw_screen(grid, ALTERNATE_SCREEN, size, out);
    }
}

/* The program's next bytes may continue a link, a character or a long string. */
static void resume_unfinished_output(const struct emulator *emulator, struct buf *out)
{
    if (emulator->link)
        links_write(links_target(&emulator->grid.links, emulator->link), out);

    buf_add(out, emulator->partial, emulator->partial_len);
    scan_rejoin(&emulator->scanner, out);
}

static void draw(const struct emulator *emulator, const struct screen_request *request,
                 struct buf *out)
{
    const struct grid *grid = &emulator->grid;
    struct screen_size size = terminal_size(grid, request);

    /* The content comes first, while the terminal is still in its default modes. */
    clear_terminal(request, out);
    if (request->with_history)
        draw_history(grid, size.columns, out);
    draw_both_screens(emulator, size, out);

    /* Margins and origin mode move the cursor, so it is placed after them. */
    modes_redo_settings(&emulator->modes, out);

    struct position origin = cursor_origin(&emulator->modes);
    origin.row += first_visible_row(grid, size);
    draw_saved_cursor(emulator, origin, out);
    draw_cursor(grid, size, origin, out);

    modes_redo_style(&emulator->modes, out);
    resume_unfinished_output(emulator, out);
}

static void report_cursor(const struct emulator *emulator, struct buf *out)
{
    const struct grid *grid = &emulator->grid;
    struct position cursor = grid->cursor;

    /* While a wrap is pending, a terminal reports the last column. */
    cursor.column = MIN(cursor.column, grid->columns - 1);
    write_coordinates(cursor, cursor_origin(&emulator->modes), out);
}

void emulator_render(const struct emulator *emulator, const struct screen_request *request,
                     struct buf *out)
{
    if (request->form == FORM_CURSOR)
        report_cursor(emulator, out);
    else if (request->form == FORM_TEXT || request->form == FORM_COLORED)
        render_text(&emulator->grid, request, out);
    else
        draw(emulator, request, out);
}
