#include "programs/screen/cursor.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <vterm.h>

enum {
    TEXT_STEP = 256 /* libvterm decodes each write into a buffer of its own */
};

struct cursor {
    VTerm *vterm;
    VTermState *state;
    struct grid *grid;
    const struct modes *modes;
    char charset;      /* that libvterm has */
    uint32_t stand_in; /* the character that is really being printed, or 0 */
    uint16_t link;
    bool wrap_pending;
    bool forgets; /* rows that leave the top are deleted, not scrolled off */
};

static uint32_t background(const struct cursor *cursor)
{
    return cursor->modes->style.pen.background;
}

static int on_glyph(VTermGlyphInfo *glyph, VTermPos at, void *data)
{
    struct cursor *cursor = data;
    struct grid *grid = cursor->grid;
    if (at.row < 0 || at.row >= grid->rows || at.col < 0 || glyph->width < 1 || glyph->width > 2 ||
        at.col + glyph->width > grid->columns)
        return 1;
    if (at.col == 0 && at.row > 0 && grid->cursor.column > 0)
        grid_line(grid, at.row - 1)->wrapped = true;
    struct cell cell = {
        .pen = cursor->modes->style.pen, .link = cursor->link, .width = (uint8_t)glyph->width};
    cell_append(&cell, cursor->stand_in ? cursor->stand_in : glyph->chars[0]);
    line_put(grid_line(grid, at.row), at.col, &cell);
    grid->cursor = (struct place){at.row, at.col + glyph->width};
    return 1;
}

static struct area area_of(VTermRect rect)
{
    return (struct area){rect.start_row, rect.end_row, rect.start_col, rect.end_col};
}

static int on_scroll(VTermRect rect, int rows, int columns, void *data)
{
    struct cursor *cursor = data;
    if (rows > 0 && rect.start_row == 0 && !cursor->forgets &&
        rect.end_col - rect.start_col == cursor->grid->columns)
        grid_remember(cursor->grid, MIN(rows, rect.end_row));
    grid_scroll(cursor->grid, area_of(rect), rows, columns, background(cursor));
    return 1;
}

static int on_erase(VTermRect rect, int selective, void *data)
{
    struct cursor *cursor = data;
    (void)selective;
    /* Erasing from a cursor that waits to wrap spares the last character, as in most terminals. */
    if (!cursor->wrap_pending || rect.start_col == 0)
        grid_erase(cursor->grid, area_of(rect), background(cursor));
    return 1;
}

static PRINTF(2, 3) void send(struct cursor *cursor, const char *format, ...)
{
    char sequence[64];
    va_list args;
    va_start(args, format);
    int len = vsnprintf(sequence, sizeof(sequence), format, args);
    va_end(args);
    vterm_input_write(cursor->vterm, sequence, (size_t)len);
}

static void note_move(struct cursor *cursor)
{
    VTermPos at;
    vterm_state_get_cursorpos(cursor->state, &at);
    cursor->grid->cursor = (struct place){MIN(MAX(at.row, 0), cursor->grid->rows - 1),
                                          MIN(MAX(at.col, 0), cursor->grid->columns - 1)};
    cursor->wrap_pending = false;
}

static void note_text(struct cursor *cursor)
{
    cursor->wrap_pending = cursor->grid->cursor.column == cursor->grid->columns &&
                           modes_private(cursor->modes, MODE_AUTOWRAP);
    if (!cursor->wrap_pending)
        note_move(cursor);
}

void cursor_print(struct cursor *cursor, const char *ascii, size_t len, uint16_t link)
{
    const struct style *style = &cursor->modes->style;
    char charset = style->charsets[style->shifted] == '0' ? '0' : 'B';
    if (charset != cursor->charset)
        send(cursor, "\033(%c", charset);
    cursor->charset = charset;
    cursor->link = link;
    for (size_t at = 0; at < len; at += TEXT_STEP)
        vterm_input_write(cursor->vterm, ascii + at, MIN(len - at, TEXT_STEP));
    note_text(cursor);
}

void cursor_put(struct cursor *cursor, uint32_t character, uint16_t link)
{
    static const char *const stand_ins[] = {NULL, "\u00e9", "\u4e00"};
    struct grid *grid = cursor->grid;
    struct cell *previous = line_cell(grid_line(grid, grid->cursor.row), grid->cursor.column - 1);
    int width = MIN(cell_width(previous, character), 2);
    if (width == 0) {
        if (previous)
            cell_append(previous, character);
        return;
    }
    cursor->link = link;
    cursor->stand_in = character;
    vterm_input_write(cursor->vterm, stand_ins[width], strlen(stand_ins[width]));
    cursor->stand_in = 0;
    note_text(cursor);
}

/* libvterm keeps a wrap pending until the cursor moves, which a line feed that scrolls does not. */
static void cancel_wrap(struct cursor *cursor)
{
    if (cursor->wrap_pending)
        send(cursor, "\033[C");
}

void cursor_control(struct cursor *cursor, char control)
{
    if (control != '\r')
        cancel_wrap(cursor);
    vterm_input_write(cursor->vterm, &control, 1);
    note_move(cursor);
}

void cursor_move(struct cursor *cursor, struct place place)
{
    const struct modes *modes = cursor->modes;
    bool relative = modes_private(modes, MODE_ORIGIN);
    int row = place.row + 1 - (relative && modes->top ? modes->top - 1 : 0);
    int column = place.column + 1 - (relative && modes->left ? modes->left - 1 : 0);
    send(cursor, "\033[%d;%dH", MAX(row, 1), MAX(column, 1));
    note_move(cursor);
}

/* Margins that leave less than two rows or columns give the whole screen. */
static void send_margins(struct cursor *cursor, int first, int last, int size, char final)
{
    first = MAX(first, 1);
    last = last ? MIN(last, size) : size;
    send(cursor, "\033[%d;%d%c", first < last ? first : 1, first < last ? last : size, final);
}

static void send_modes(struct cursor *cursor)
{
    const struct modes *modes = cursor->modes;
    send(cursor, "\033[?7%c\033[?69%c\033[4%c\033[20%c",
         modes_private(modes, MODE_AUTOWRAP) ? 'h' : 'l',
         modes_private(modes, MODE_SIDE_MARGINS) ? 'h' : 'l', modes->insert ? 'h' : 'l',
         modes->newline ? 'h' : 'l');
}

/* This sends the cursor home. */
static void send_frame(struct cursor *cursor)
{
    const struct modes *modes = cursor->modes;
    send_margins(cursor, modes->top, modes->bottom, cursor->grid->rows, 'r');
    send_margins(cursor, modes->left, modes->right, cursor->grid->columns, 's');
    send(cursor, "\033[?6%c", modes_private(modes, MODE_ORIGIN) ? 'h' : 'l');
    note_move(cursor);
}

static void change_modes(struct cursor *cursor, const struct token *token)
{
    for (unsigned i = 0; i < token->count; i++) {
        int mode = token->params[i];
        if (!token->leader || mode == MODE_AUTOWRAP || mode == MODE_SIDE_MARGINS)
            send_modes(cursor);
        else if (mode == MODE_ORIGIN)
            send_frame(cursor);
    }
}

static void send_csi(struct cursor *cursor, const struct token *token)
{
    bool erases = strchr("JKXg", token->final);
    if (!erases)
        cancel_wrap(cursor);
    cursor->forgets = token->final == 'M';
    int first = MIN(token_param(token, 0, 0), SCREEN_SIDE_MAX);
    int second = MIN(token_param(token, 1, 0), SCREEN_SIDE_MAX);
    /* libvterm takes a 0 literally where terminals read it as 1. */
    send(cursor, "\033[%d;%d%c", erases ? first : MAX(first, 1), MAX(second, 1), token->final);
    cursor->forgets = false;
    if (!erases)
        note_move(cursor);
}

void cursor_sequence(struct cursor *cursor, const struct token *token)
{
    bool plain = !token->leader && !token->intermediate;
    if (token->kind == TOKEN_ESC && plain && strchr("DEHM", token->final)) {
        cancel_wrap(cursor);
        send(cursor, "\033%c", token->final);
        note_move(cursor);
    }
    if (token->kind != TOKEN_CSI || token->intermediate || (token->leader && token->leader != '?'))
        return;
    if (strchr(plain ? "@ABCDEFGHIJKLMPSTXZ`adefg" : "JK", token->final))
        send_csi(cursor, token);
    else if (strchr(plain ? "hl" : "hlr", token->final))
        change_modes(cursor, token);
    else if (plain && (token->final == 'r' ||
                       (token->final == 's' && modes_private(cursor->modes, MODE_SIDE_MARGINS))))
        send_frame(cursor);
}

/* Only printing into the last column leaves a wrap pending. */
static void restore_pending_wrap(struct cursor *cursor, int row)
{
    struct line *line = grid_line(cursor->grid, row);
    const struct cell *last = line_cell(line, cursor->grid->columns - 1);
    if (!last)
        return;
    struct cell kept = *last;
    cursor_print(cursor, " ", 1, 0);
    line_put(line, cursor->grid->columns - kept.width, &kept);
}

struct cursor *cursor_new(struct grid *grid, const struct modes *modes)
{
    static const VTermStateCallbacks callbacks = {
        .putglyph = on_glyph, .scrollrect = on_scroll, .erase = on_erase};
    struct cursor *cursor = xalloc(sizeof(*cursor));
    *cursor = (struct cursor){.grid = grid, .modes = modes};
    cursor->vterm = vterm_new(grid->rows, grid->columns);
    if (!cursor->vterm)
        mem_exhausted();
    vterm_set_utf8(cursor->vterm, 1);
    cursor->state = vterm_obtain_state(cursor->vterm);
    vterm_state_reset(cursor->state, 1);
    vterm_state_set_callbacks(cursor->state, &callbacks, cursor);
    struct place start = grid->cursor;
    send_modes(cursor);
    send_frame(cursor);
    cursor_move(cursor, start);
    if (start.column == grid->columns)
        restore_pending_wrap(cursor, start.row);
    return cursor;
}

void cursor_free(struct cursor *cursor)
{
    if (cursor)
        vterm_free(cursor->vterm);
    free(cursor);
}
