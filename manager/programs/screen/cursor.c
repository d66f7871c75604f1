#include "programs/screen/cursor.h"

#include "session/term/codes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <vterm.h>

enum {
    TEXT_PER_WRITE = 256, /* libvterm decodes each write into a buffer of its own */
    HANDLED = 1,          /* what a callback returns to libvterm */

    CHARSET_ASCII = 'B',
    CHARSET_LINE_DRAWING = '0',
};

struct cursor {
    VTerm *vterm;
    VTermState *state;
    struct grid *grid;
    const struct modes *modes;

    char charset;      /* the one that libvterm has been given */
    bool wrap_pending; /* see `cursor` in struct grid */

    /* For the callbacks, about what is being sent to libvterm. */
    uint32_t real_character; /* the character for which libvterm gets a stand-in, or 0 */
    uint16_t link;
    bool is_deleting_rows; /* rows that leave the top do not go to the history */
};

static int clamp(int value, int low, int high)
{
    return MIN(MAX(value, low), high);
}

/* libvterm's callbacks */

static uint32_t current_background(const struct cursor *cursor)
{
    return cursor->modes->style.pen.background;
}

static struct area area_from_rect(VTermRect rect)
{
    return (struct area){
        .top = rect.start_row,
        .bottom = rect.end_row,
        .left = rect.start_col,
        .right = rect.end_col,
    };
}

/* libvterm is not trusted to stay inside the screen. */
static bool glyph_fits(const struct grid *grid, VTermPos at, int width)
{
    if (at.row < 0 || at.row >= grid->rows || width < 1 || width > CELL_WIDE)
        return false;
    return at.col >= 0 && at.col + width <= grid->columns;
}

static int on_glyph(VTermGlyphInfo *glyph, VTermPos at, void *data)
{
    struct cursor *cursor = data;
    struct grid *grid = cursor->grid;

    if (!glyph_fits(grid, at, glyph->width))
        return HANDLED;

    /* If the text is in the first column although the cursor was not, it has wrapped. */
    if (at.col == 0 && at.row > 0 && grid->cursor.column > 0)
        grid_line(grid, at.row - 1)->wrapped = true;

    struct cell cell = {
        .pen = cursor->modes->style.pen,
        .link = cursor->link,
        .width = (uint8_t)glyph->width,
    };
    cell_append(&cell, cursor->real_character ? cursor->real_character : glyph->chars[0]);
    line_put(grid_line(grid, at.row), at.col, &cell);

    grid->cursor = (struct position){.row = at.row, .column = at.col + glyph->width};
    return HANDLED;
}

static int on_scroll(VTermRect rect, int rows, int columns, void *data)
{
    struct cursor *cursor = data;
    struct grid *grid = cursor->grid;

    bool whole_rows_leave_top =
        rows > 0 && rect.start_row == 0 && rect.end_col - rect.start_col == grid->columns;
    if (whole_rows_leave_top && !cursor->is_deleting_rows)
        grid_copy_to_history(grid, MIN(rows, rect.end_row));

    grid_scroll(grid, area_from_rect(rect), rows, columns, current_background(cursor));
    return HANDLED;
}

static int on_erase(VTermRect rect, int selective, void *data)
{
    struct cursor *cursor = data;

    (void)selective;

    /* Erasing from a cursor that waits to wrap spares the last character, as in most terminals. */
    if (cursor->wrap_pending && rect.start_col != 0)
        return HANDLED;

    grid_erase(cursor->grid, area_from_rect(rect), current_background(cursor));
    return HANDLED;
}

/* Talking to libvterm */

static PRINTF(2, 3) void send_sequence(struct cursor *cursor, const char *format, ...)
{
    char sequence[64];
    va_list args;

    va_start(args, format);
    int len = vsnprintf(sequence, sizeof(sequence), format, args);
    va_end(args);

    vterm_input_write(cursor->vterm, sequence, (size_t)len);
}

/* Copies libvterm's cursor position to the grid. */
static void update_after_move(struct cursor *cursor)
{
    struct grid *grid = cursor->grid;
    VTermPos at;

    vterm_state_get_cursorpos(cursor->state, &at);
    grid->cursor.row = clamp(at.row, 0, grid->rows - 1);
    grid->cursor.column = clamp(at.col, 0, grid->columns - 1);
    cursor->wrap_pending = false;
}

/* on_glyph has put the grid's cursor after the text. That stands if a wrap is now pending. */
static void update_after_text(struct cursor *cursor)
{
    bool is_past_edge = cursor->grid->cursor.column == cursor->grid->columns;

    if (is_past_edge && modes_private(cursor->modes, MODE_AUTOWRAP))
        cursor->wrap_pending = true;
    else
        update_after_move(cursor);
}

/* libvterm keeps a wrap pending until the cursor moves, and a line feed that scrolls does not move
 * it. A step to the right, which the edge blocks, ends the pending wrap. */
static void cancel_pending_wrap(struct cursor *cursor)
{
    if (cursor->wrap_pending)
        send_sequence(cursor, "\033[C");
}

/* Text */

static void update_charset(struct cursor *cursor)
{
    const struct style *style = &cursor->modes->style;

    /* Line drawing is the only character set besides ASCII that is supported. */
    char charset = style->charsets[style->shifted ? 1 : 0];
    if (charset != CHARSET_LINE_DRAWING)
        charset = CHARSET_ASCII;

    if (charset != cursor->charset) {
        send_sequence(cursor, "\033(%c", charset);
        cursor->charset = charset;
    }
}

void cursor_print_ascii(struct cursor *cursor, const char *ascii, size_t len, uint16_t link)
{
    update_charset(cursor);
    cursor->link = link;

    for (size_t offset = 0; offset < len; offset += TEXT_PER_WRITE)
        vterm_input_write(cursor->vterm, ascii + offset, MIN(len - offset, TEXT_PER_WRITE));
    update_after_text(cursor);
}

void cursor_print_character(struct cursor *cursor, uint32_t character, uint16_t link)
{
    static const char narrow_stand_in[] = "\u00e9";
    static const char wide_stand_in[] = "\u4e00";
    struct grid *grid = cursor->grid;

    /* A combining character joins the cell before the cursor, and libvterm does not see it. */
    struct cell *previous = line_cell(grid_line(grid, grid->cursor.row), grid->cursor.column - 1);
    int width = cell_width(previous, character);
    if (width == 0) {
        if (previous)
            cell_append(previous, character);
        return;
    }

    const char *stand_in = width == 1 ? narrow_stand_in : wide_stand_in;
    cursor->link = link;
    cursor->real_character = character;
    vterm_input_write(cursor->vterm, stand_in, strlen(stand_in));
    cursor->real_character = 0;

    update_after_text(cursor);
}

/* Movement */

void cursor_control(struct cursor *cursor, char control)
{
    if (control != '\r')
        cancel_pending_wrap(cursor);

    vterm_input_write(cursor->vterm, &control, 1);
    update_after_move(cursor);
}

struct position cursor_origin(const struct modes *modes)
{
    if (!modes_private(modes, MODE_ORIGIN))
        return (struct position){0};
    return (struct position){.row = MAX(modes->top - 1, 0), .column = MAX(modes->left - 1, 0)};
}

void cursor_move(struct cursor *cursor, struct position position)
{
    struct position origin = cursor_origin(cursor->modes);
    int row = MAX(position.row - origin.row, 0);
    int column = MAX(position.column - origin.column, 0);

    send_sequence(cursor, "\033[%d;%dH", row + 1, column + 1);
    update_after_move(cursor);
}

/* Modes. libvterm gets their tracked state, and not the program's sequence. */

/* `final` is 'r' for rows and 's' for columns, and `size` is how many the screen has. */
static void send_margins(struct cursor *cursor, int first, int last, int size, char final)
{
    first = MAX(first, 1);
    if (last == 0 || last > size)
        last = size;

    /* Margins that leave less than two rows or columns give the whole screen. */
    if (first >= last) {
        first = 1;
        last = size;
    }

    send_sequence(cursor, "\033[%d;%d%c", first, last, final);
}

static void send_private_mode(struct cursor *cursor, int mode)
{
    send_sequence(cursor, "\033[?%d%c", mode, modes_private(cursor->modes, mode) ? 'h' : 'l');
}

static void send_ansi_mode(struct cursor *cursor, int mode, bool on)
{
    send_sequence(cursor, "\033[%d%c", mode, on ? 'h' : 'l');
}

/* Sends the modes that do not move the cursor. */
static void send_modes(struct cursor *cursor)
{
    send_private_mode(cursor, MODE_AUTOWRAP);
    send_private_mode(cursor, MODE_SIDE_MARGINS);
    send_ansi_mode(cursor, ANSI_MODE_INSERT, cursor->modes->insert);
    send_ansi_mode(cursor, ANSI_MODE_NEWLINE, cursor->modes->newline);
}

/* This sends the cursor home. */
static void send_margins_and_origin(struct cursor *cursor)
{
    const struct modes *modes = cursor->modes;

    send_margins(cursor, modes->top, modes->bottom, cursor->grid->rows, 'r');
    send_margins(cursor, modes->left, modes->right, cursor->grid->columns, 's');
    send_private_mode(cursor, MODE_ORIGIN);
    update_after_move(cursor);
}

static void on_mode_change(struct cursor *cursor, const struct token *token)
{
    bool is_private = token->leader != 0;

    for (unsigned i = 0; i < token->count; i++) {
        int mode = token->params[i];

        if (!is_private || mode == MODE_AUTOWRAP || mode == MODE_SIDE_MARGINS)
            send_modes(cursor);
        else if (mode == MODE_ORIGIN)
            send_margins_and_origin(cursor);
    }
}

/* Sequences */

static int limited_param(const struct token *token, unsigned index, int lowest)
{
    return clamp(token_param(token, index, 0), lowest, SCREEN_SIDE_MAX);
}

/* Erasing leaves the cursor where it is, and a wrap pending. */
static void forward_erasure(struct cursor *cursor, const struct token *token)
{
    send_sequence(cursor, "\033[%d;%d%c", limited_param(token, 0, 0), limited_param(token, 1, 1),
                  token->final);
}

static void forward_movement(struct cursor *cursor, const struct token *token)
{
    cancel_pending_wrap(cursor);

    /* libvterm takes a 0 literally where terminals read it as 1. */
    cursor->is_deleting_rows = token->final == 'M';
    send_sequence(cursor, "\033[%d;%d%c", limited_param(token, 0, 1), limited_param(token, 1, 1),
                  token->final);
    cursor->is_deleting_rows = false;

    update_after_move(cursor);
}

static void on_csi(struct cursor *cursor, const struct token *token)
{
    switch (token_id(token)) {
    case 'J': /* erase in the screen */
    case 'K': /* erase in the line */
    case 'X': /* erase characters */
    case 'g': /* clear tab stops */
    case SEQUENCE('?', 0, 'J'):
    case SEQUENCE('?', 0, 'K'):
        forward_erasure(cursor, token);
        break;

    case 'A' ... 'I': /* move the cursor */
    case 'Z':
    case '`':
    case 'a':
    case 'd' ... 'f':
    case '@': /* insert and delete characters */
    case 'P':
    case 'L': /* insert and delete rows */
    case 'M':
    case 'S': /* scroll */
    case 'T':
        forward_movement(cursor, token);
        break;

    case 'h': /* set, reset and restore modes */
    case 'l':
    case SEQUENCE('?', 0, 'h'):
    case SEQUENCE('?', 0, 'l'):
    case SEQUENCE('?', 0, 'r'):
        on_mode_change(cursor, token);
        break;

    case 'r': /* the top and bottom margins */
        send_margins_and_origin(cursor);
        break;
    case 's': /* the side margins, if their mode is on */
        if (modes_private(cursor->modes, MODE_SIDE_MARGINS))
            send_margins_and_origin(cursor);
        break;
    default:
        break;
    }
}

static void on_esc(struct cursor *cursor, const struct token *token)
{
    switch (token_id(token)) {
    case 'D': /* one row down */
    case 'E': /* to the start of the next row */
    case 'H': /* set a tab stop */
    case 'M': /* one row up */
        cancel_pending_wrap(cursor);
        send_sequence(cursor, "\033%c", token->final);
        update_after_move(cursor);
        break;
    default:
        break;
    }
}

void cursor_sequence(struct cursor *cursor, const struct token *token)
{
    if (token->kind == TOKEN_CSI)
        on_csi(cursor, token);
    else if (token->kind == TOKEN_ESC)
        on_esc(cursor, token);
}

/* Starting */

/* Only printing into the last column makes libvterm wait to wrap. So print a space there, and then
 * put the real character back. */
static void restore_pending_wrap(struct cursor *cursor, int row)
{
    struct line *line = grid_line(cursor->grid, row);
    const struct cell *last = line_cell(line, cursor->grid->columns - 1);
    if (!last)
        return;

    struct cell original = *last;
    cursor_print_ascii(cursor, " ", 1, 0);
    line_put(line, cursor->grid->columns - original.width, &original);
}

static void start_vterm(struct cursor *cursor)
{
    static const VTermStateCallbacks callbacks = {
        .putglyph = on_glyph,
        .scrollrect = on_scroll,
        .erase = on_erase,
    };

    cursor->vterm = vterm_new(cursor->grid->rows, cursor->grid->columns);
    if (!cursor->vterm)
        mem_exhausted();
    vterm_set_utf8(cursor->vterm, 1);

    /* Reset before the callbacks are set, or the reset would erase the grid. */
    cursor->state = vterm_obtain_state(cursor->vterm);
    vterm_state_reset(cursor->state, 1);
    vterm_state_set_callbacks(cursor->state, &callbacks, cursor);
}

struct cursor *cursor_new(struct grid *grid, const struct modes *modes)
{
    struct cursor *cursor = xalloc(sizeof(*cursor));
    cursor->grid = grid;
    cursor->modes = modes;
    start_vterm(cursor);

    /* Setting the margins moves the cursor, so it is put back afterwards. */
    struct position start = grid->cursor;
    send_modes(cursor);
    send_margins_and_origin(cursor);
    cursor_move(cursor, start);

    if (start.column == grid->columns)
        restore_pending_wrap(cursor, start.row);
    return cursor;
}

void cursor_free(struct cursor *cursor)
{
    if (!cursor)
        return;

    vterm_free(cursor->vterm);
    free(cursor);
}
