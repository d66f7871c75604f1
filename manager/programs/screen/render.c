/* Turns the emulator's state into text, or into the sequences that give a terminal that state. */
#include "programs/screen/emulator.h"

#include <string.h>
#include <sys/param.h>

/* Appends a row from line_write as text, without blanks at its end. Returns its characters. */
static int add_text_row(const char *row, size_t len, bool colored, struct buf *out)
{
    struct scanner scanner = {0};
    size_t start = out->len;
    const char *end = row + len;
    int characters = 0;
    for (const struct token *token; (token = scan_next(&scanner, &row, end));) {
        if (token->kind == TOKEN_TEXT ||
            (colored && token->kind == TOKEN_CSI && token->final == 'm'))
            buf_add(out, token->bytes, token->len);
        for (size_t i = 0; token->kind == TOKEN_TEXT && i < token->len; i++)
            characters += (token->bytes[i] & 0xc0) != 0x80;
    }
    for (; out->len > start && out->data[out->len - 1] == ' '; characters--)
        buf_truncate(out, out->len - 1);
    return characters;
}

static void end_row(const struct screen_request *request, bool is_full, struct buf *out)
{
    buf_add_char(out, request->with_marks && is_full ? SCREEN_MARK_FULL : '\n');
}

static const struct history_row *first_old_row(const struct grid *grid,
                                               const struct screen_request *request)
{
    if (request->with_history)
        return TAILQ_FIRST(&grid->history.rows);
    const struct history_row *row = request->with_marks ? history_newest(&grid->history) : NULL;
    for (int i = 1; row && i < SCREEN_ROWS_ABOVE && TAILQ_PREV(row, history_rows, next); i++)
        row = TAILQ_PREV(row, history_rows, next);
    return row;
}

static void render_text(const struct grid *grid, const struct screen_request *request,
                        struct buf *out)
{
    size_t start = out->len;
    bool colored = request->form == FORM_COLORED;
    for (const struct history_row *old = first_old_row(grid, request); old;
         old = TAILQ_NEXT(old, next))
        end_row(request,
                add_text_row(old->text, old->len, colored, out) >= old->columns || old->runs_on,
                out);
    if (request->with_marks && !request->with_history) {
        buf_add_char(out, SCREEN_MARK_TOP);
        start = out->len;
    }
    autobuf struct buf text = {0};
    for (int row = 0; row < grid->rows; row++) {
        const struct line *line = grid_line(grid, row);
        buf_truncate(&text, 0);
        line_write(line, 0, grid->columns, &grid->links, &text);
        if (!line->foreign)
            end_row(request,
                    add_text_row(buf_text(&text), text.len, colored, out) >= grid->columns ||
                        line->wrapped,
                    out);
    }
    while (out->len > start && out->data[out->len - 1] == '\n' &&
           (out->len == start + 1 || out->data[out->len - 2] == '\n' ||
            out->data[out->len - 2] == SCREEN_MARK_FULL))
        buf_truncate(out, out->len - 1);
}

/* Whether the history's last line wraps into the screen's first row in a terminal of `columns`. */
static bool history_joins_screen(const struct grid *grid, int columns)
{
    const struct history_row *row = history_newest(&grid->history);
    if (columns != grid->columns || !grid->screens[0][0].used)
        return false;
    for (; row && row->runs_on; row = TAILQ_PREV(row, history_rows, next))
        if (row->columns != columns)
            return false;
    return true;
}

/* Rows that run on are printed as one line, so that the terminal knows it and wraps it to fit. */
static void draw_history(const struct grid *grid, int columns, struct buf *out)
{
    for (const struct history_row *row = TAILQ_FIRST(&grid->history.rows); row;
         row = TAILQ_NEXT(row, next)) {
        buf_add(out, row->text, row->len);
        if (!row->runs_on || (!TAILQ_NEXT(row, next) && !history_joins_screen(grid, columns)))
            buf_add_text(out, "\r\n");
    }
}

/* A terminal that is lower than the screen shows the part from this row on, with the cursor. */
static int first_row(const struct grid *grid, struct screen_size size)
{
    return MAX(grid->cursor.row + 1 - size.rows, 0);
}

/* Prints exactly as many rows as the terminal has. Wherever its cursor was, they then fill its
 * screen, and what it showed before has scrolled into its own history. */
static void draw_screen(const struct grid *grid, bool alternate, struct screen_size size,
                        struct buf *out)
{
    const struct line *lines = grid->screens[alternate];
    int first = first_row(grid, size), end = first + size.rows;
    bool runs_on = true;
    for (int row = first; row < end; row++) {
        if (row < grid->rows)
            line_write(&lines[row], 0, size.columns, &grid->links, out);
        /* A row that wrapping has scrolled in has the background of the character that wrapped. */
        if (runs_on && row < grid->rows && lines[row].used < size.columns && !lines[row].fill)
            buf_add_text(out, "\033[K");
        runs_on = row + 1 < grid->rows && size.columns == grid->columns &&
                  line_runs_on(&lines[row], &lines[row + 1], size.columns);
        if (row + 1 < end && !runs_on)
            buf_add_text(out, "\r\n");
    }
}

static void move_to(struct place place, struct place origin, struct buf *out)
{
    buf_printf(out, "\033[%d;%dH", MAX(place.row - origin.row, 0) + 1,
               MAX(place.column - origin.column, 0) + 1);
}

/* Where the terminal counts positions from. */
static struct place origin_of(const struct modes *modes)
{
    if (!modes_private(modes, MODE_ORIGIN))
        return (struct place){0};
    return (struct place){MAX(modes->top - 1, 0), MAX(modes->left - 1, 0)};
}

static void draw_cursors(const struct emulator *emulator, struct screen_size size, struct buf *out)
{
    const struct grid *grid = &emulator->grid;
    struct place origin = origin_of(&emulator->modes), cursor = grid->cursor;
    origin.row += first_row(grid, size);
    struct place saved = grid->saved[grid->alternate];
    if (saved.row || saved.column) {
        move_to(saved, origin, out);
        pen_write(&emulator->modes.saved[grid->alternate].pen, out);
        buf_add_text(out, "\0337\033[0m");
    }
    /* Only printing into the last column leaves a wrap pending. */
    const struct line *line = grid_line(grid, cursor.row);
    const struct cell *last = line_cell(line, grid->columns - 1);
    bool pending = cursor.column == grid->columns && size.columns == grid->columns && last;
    cursor.column -= pending ? last->width : 0;
    move_to(cursor, origin, out);
    if (pending)
        line_write(line, cursor.column, grid->columns, &grid->links, out);
}

static void draw(const struct emulator *emulator, const struct screen_request *request,
                 struct buf *out)
{
    const struct grid *grid = &emulator->grid;
    struct screen_size size = request->size;
    if (size.rows < 1 || size.columns < 1 || size.rows > SCREEN_SIDE_MAX)
        size = (struct screen_size){grid->rows, grid->columns};
    /* The first row is cleared by itself: tmux takes clearing from the corner for a new page. */
    buf_add_text(out, request->form == FORM_REPLACE ? "\033[H" : "\r");
    buf_add_text(out, "\033[K\033[C\033[J\r");
    if (request->with_history)
        draw_history(grid, size.columns, out);
    draw_screen(grid, false, size, out);
    if (grid->alternate)
        move_to(grid->saved[0], (struct place){first_row(grid, size), 0}, out);
    modes_redo_screen(&emulator->modes, out);
    if (grid->alternate) {
        buf_add_text(out, "\033[H\033[J");
        draw_screen(grid, true, size, out);
    }
    modes_redo_settings(&emulator->modes, out);
    draw_cursors(emulator, size, out);
    modes_redo_style(&emulator->modes, out);
    if (emulator->link)
        buf_printf(out, "\033]8;%s\033\\", grid->links.targets[emulator->link % LINKS_MAX]);
    buf_add(out, emulator->partial, emulator->partial_len);
    scan_rejoin(&emulator->scanner, out);
}

void emulator_render(const struct emulator *emulator, const struct screen_request *request,
                     struct buf *out)
{
    const struct grid *grid = &emulator->grid;
    struct place origin = origin_of(&emulator->modes);
    if (request->form == FORM_CURSOR)
        buf_printf(out, "%d;%d", MAX(grid->cursor.row - origin.row, 0) + 1,
                   MAX(MIN(grid->cursor.column, grid->columns - 1) - origin.column, 0) + 1);
    else if (request->form == FORM_TEXT || request->form == FORM_COLORED)
        render_text(grid, request, out);
    else
        draw(emulator, request, out);
}
