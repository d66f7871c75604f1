#include "programs/screen/emulator.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SHIFT_OUT = 0x0e,
    SHIFT_IN = 0x0f,
    REPLACEMENT = 0xfffd
};

static struct screen_size supported(struct screen_size size)
{
    return (struct screen_size){MIN(MAX(size.rows, 2), SCREEN_SIDE_MAX),
                                MIN(MAX(size.columns, 2), SCREEN_SIDE_MAX)};
}

static void renew_cursor(struct emulator *emulator)
{
    cursor_free(emulator->cursor);
    emulator->cursor = cursor_new(&emulator->grid, &emulator->modes);
}

struct emulator *emulator_new(struct screen_size size)
{
    struct emulator *emulator = xalloc(sizeof(*emulator));
    grid_init(&emulator->grid, supported(size));
    renew_cursor(emulator);
    return emulator;
}

void emulator_free(struct emulator *emulator)
{
    if (!emulator)
        return;
    cursor_free(emulator->cursor);
    grid_free(&emulator->grid);
    free(emulator);
}

void emulator_resize(struct emulator *emulator, struct screen_size size)
{
    size = supported(size);
    if (size.rows == emulator->grid.rows && size.columns == emulator->grid.columns)
        return;
    grid_resize(&emulator->grid, size);
    modes_resized(&emulator->modes);
    renew_cursor(emulator);
}

static void put(struct emulator *emulator, uint32_t character)
{
    char ascii = (char)character;
    if (character < 0x80)
        cursor_print(emulator->cursor, &ascii, 1, emulator->link);
    else if (character >= 0xa0)
        cursor_put(emulator->cursor, character, emulator->link);
    emulator->last_character = character;
}

/* Takes one byte of a character beyond ASCII. */
static void collect(struct emulator *emulator, char byte)
{
    emulator->partial[emulator->partial_len++] = byte;
    unsigned char lead = (unsigned char)emulator->partial[0];
    size_t needed = lead < 0xc2 || lead > 0xf4 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (emulator->partial_len < needed)
        return;
    uint32_t character = REPLACEMENT;
    text_decode(emulator->partial, needed, &character);
    emulator->partial_len = 0;
    put(emulator, character);
}

static void feed_text(struct emulator *emulator, const char *at, const char *end)
{
    while (at < end) {
        const char *start = at;
        unsigned char byte = (unsigned char)*at++;
        if (emulator->partial_len && (byte & 0xc0) != 0x80) {
            emulator->partial_len = 0;
            put(emulator, REPLACEMENT);
        }
        if (byte >= 0x80) {
            collect(emulator, (char)byte);
        } else if (byte >= ' ' && byte <= '~') {
            while (at < end && *at >= ' ' && *at <= '~')
                at++;
            cursor_print(emulator->cursor, start, (size_t)(at - start), emulator->link);
            emulator->last_character = (unsigned char)at[-1];
        } else if (byte >= '\b' && byte <= '\r') {
            cursor_control(emulator->cursor, (char)byte);
        } else if (byte == SHIFT_OUT || byte == SHIFT_IN) {
            emulator->modes.style.shifted = byte == SHIFT_OUT;
        }
    }
}

static void save_cursor(struct emulator *emulator, bool save)
{
    struct grid *grid = &emulator->grid;
    if (save)
        grid->saved[grid->alternate] = grid->cursor;
    else
        cursor_move(emulator->cursor, grid->saved[grid->alternate]);
}

static void clear_alternate(struct grid *grid)
{
    for (int row = 0; row < grid->rows; row++)
        line_free(&grid->screens[1][row]);
}

static void change_private(struct emulator *emulator, int mode, bool on)
{
    struct grid *grid = &emulator->grid;
    if (mode == 1048)
        save_cursor(emulator, on);
    if (!modes_is_screen_switch(mode) || on == grid->alternate)
        return;
    if (on)
        save_cursor(emulator, true);
    clear_alternate(grid);
    grid->alternate = on;
    if (!on && mode == 1049)
        save_cursor(emulator, false);
}

/* A screen that is cleared whole goes to the history first, as in tmux and most terminals. */
static void before_erase(struct grid *grid, int what)
{
    if (what == 3)
        history_clear(&grid->history);
    else if (what == 2 || (what == 0 && grid->cursor.row == 0 && grid->cursor.column == 0))
        grid_remember(grid, grid_used_rows(grid, false));
}

static void repeat(struct emulator *emulator, int count)
{
    count = MIN(MAX(count, 1), emulator->grid.columns);
    while (count-- > 0 && emulator->last_character)
        put(emulator, emulator->last_character);
}

static void feed_csi(struct emulator *emulator, const struct token *token)
{
    switch (token_id(token)) {
    case 'm':
        return;
    case 'J':
        before_erase(&emulator->grid, token_param(token, 0, 0));
        break;
    case 'b':
        repeat(emulator, token_param(token, 0, 1));
        break;
    case 's':
    case 'u':
        if (token->final == 'u' || !modes_private(&emulator->modes, MODE_SIDE_MARGINS))
            save_cursor(emulator, token->final == 's');
        break;
    case SEQUENCE('?', 0, 'h'):
    case SEQUENCE('?', 0, 'l'):
    case SEQUENCE('?', 0, 'r'):
        for (unsigned i = 0; i < token->count; i++)
            change_private(emulator, token->params[i], token->final == 'h');
        break;
    case SEQUENCE(0, '!', 'p'):
        renew_cursor(emulator);
        break;
    default:
        break;
    }
    cursor_sequence(emulator->cursor, token);
}

static void full_reset(struct emulator *emulator)
{
    struct grid *grid = &emulator->grid;
    clear_alternate(grid);
    grid->alternate = false;
    before_erase(grid, 2);
    grid_erase(grid, (struct area){0, grid->rows, 0, grid->columns}, 0);
    grid->cursor = grid->saved[0] = grid->saved[1] = (struct place){0};
    emulator->link = 0;
    renew_cursor(emulator);
}

static void feed_token(struct emulator *emulator, const struct token *token)
{
    if (token->kind == TOKEN_TEXT) {
        feed_text(emulator, token->bytes, token->bytes + token->len);
        return;
    }
    emulator->partial_len = 0;
    modes_track(&emulator->modes, token);
    if (token->kind == TOKEN_CSI)
        feed_csi(emulator, token);
    else if (token->kind == TOKEN_STRING && token->command == 8)
        emulator->link = links_add(&emulator->grid.links, token->text);
    else if (token->kind == TOKEN_ESC && token_id(token) == 'c')
        full_reset(emulator);
    else if (token->kind == TOKEN_ESC && (token_id(token) == '7' || token_id(token) == '8'))
        save_cursor(emulator, token->final == '7');
    else
        cursor_sequence(emulator->cursor, token);
}

void emulator_feed(struct emulator *emulator, const char *bytes, size_t len)
{
    const char *end = bytes + len;
    for (const struct token *token; (token = scan_next(&emulator->scanner, &bytes, end));)
        feed_token(emulator, token);
}

void emulator_skip(struct emulator *emulator, const char *bytes, size_t len)
{
    const char *end = bytes + len;
    emulator->modes = (struct modes){0};
    emulator->scanner = (struct scanner){0};
    emulator->partial_len = emulator->link = 0;
    for (const struct token *token; (token = scan_next(&emulator->scanner, &bytes, end));)
        modes_track(&emulator->modes, token);
    change_private(emulator, 1049, emulator->modes.alternate);
    renew_cursor(emulator);
}

void emulator_align(struct emulator *emulator, int row)
{
    struct grid *grid = &emulator->grid;
    int distance = MIN(row - 1 - grid->cursor.row, grid->rows - grid_used_rows(grid, false));
    if (distance <= 0 || row > grid->rows || grid->alternate || grid->history.row_count)
        return;
    grid_scroll(grid, (struct area){0, grid->rows, 0, grid->columns}, -distance, 0, 0);
    for (int i = 0; i < distance; i++)
        grid_line(grid, i)->foreign = true;
    grid->cursor.row += distance;
    grid->saved[0].row = MIN(grid->saved[0].row + distance, grid->rows - 1);
    renew_cursor(emulator);
}
