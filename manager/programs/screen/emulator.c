#include "programs/screen/emulator.h"

#include "base/text.h"
#include "session/term/codes.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SCREEN_SIDE_MIN = 2,
    REPLACEMENT_CHARACTER = 0xfffd
};

/* The parameter of `CSI N J`. */
enum {
    ERASE_BELOW_CURSOR = 0,
    ERASE_SCREEN = 2,
    ERASE_HISTORY = 3
};

static int supported_side(int side)
{
    return MIN(MAX(side, SCREEN_SIDE_MIN), SCREEN_SIDE_MAX);
}

static struct screen_size supported_size(struct screen_size size)
{
    return (struct screen_size){
        .rows = supported_side(size.rows),
        .columns = supported_side(size.columns),
    };
}

/* Call this after the grid or the modes have changed without the cursor's knowledge. */
static void restart_cursor(struct emulator *emulator)
{
    cursor_free(emulator->cursor);
    emulator->cursor = cursor_new(&emulator->grid, &emulator->modes);
}

struct emulator *emulator_new(struct screen_size size)
{
    struct emulator *emulator = xalloc(sizeof(*emulator));

    grid_init(&emulator->grid, supported_size(size));
    restart_cursor(emulator);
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
    size = supported_size(size);
    if (size.rows == emulator->grid.rows && size.columns == emulator->grid.columns)
        return;

    grid_resize(&emulator->grid, size);
    modes_resized(&emulator->modes);
    restart_cursor(emulator);
}

/* Text */

/* A C1 control character prints nothing. */
static void print_character(struct emulator *emulator, uint32_t character)
{
    if (character <= ASCII_DEL) {
        char ascii = (char)character;
        cursor_print_ascii(emulator->cursor, &ascii, 1, emulator->link);
    } else if (character >= FIRST_AFTER_C1) {
        cursor_print_character(emulator->cursor, character, emulator->link);
    }

    emulator->last_character = character;
}

/* The length of the UTF-8 character that starts with this byte, or 1 if none can. */
static size_t expected_length(unsigned char first)
{
    if (first < 0xc2 || first > 0xf4)
        return 1;
    if (first < 0xe0)
        return 2;
    if (first < 0xf0)
        return 3;
    return 4;
}

/* Takes one byte of a character beyond ASCII, and prints the character once it is complete. */
static void feed_utf8_byte(struct emulator *emulator, char byte)
{
    emulator->partial[emulator->partial_len++] = byte;

    size_t len = expected_length((unsigned char)emulator->partial[0]);
    if (emulator->partial_len < len)
        return;

    /* The replacement stays if the bytes do not decode. */
    uint32_t character = REPLACEMENT_CHARACTER;
    text_decode(emulator->partial, len, &character);
    emulator->partial_len = 0;
    print_character(emulator, character);
}

static bool is_printable_ascii(char c)
{
    return c >= ' ' && c <= '~';
}

/* Prints all the printable ASCII at `start`, of which there is some. Returns its end. */
static const char *feed_ascii_run(struct emulator *emulator, const char *start, const char *end)
{
    const char *at = start + 1;

    while (at < end && is_printable_ascii(*at))
        at++;

    cursor_print_ascii(emulator->cursor, start, (size_t)(at - start), emulator->link);
    emulator->last_character = (unsigned char)at[-1];
    return at;
}

static void feed_text(struct emulator *emulator, const char *at, const char *end)
{
    while (at < end) {
        unsigned char byte = (unsigned char)*at;

        /* A character that is cut short shows as a replacement. */
        if (emulator->partial_len > 0 && !utf8_is_continuation(byte)) {
            emulator->partial_len = 0;
            print_character(emulator, REPLACEMENT_CHARACTER);
        }

        if (is_printable_ascii(*at)) {
            at = feed_ascii_run(emulator, at, end);
            continue;
        }

        if (byte > ASCII_DEL)
            feed_utf8_byte(emulator, *at);
        else if (byte >= '\b' && byte <= '\r')
            cursor_control(emulator->cursor, *at);
        else if (byte == ASCII_SHIFT_OUT || byte == ASCII_SHIFT_IN)
            emulator->modes.style.shifted = byte == ASCII_SHIFT_OUT;
        at++;
    }
}

static void repeat_last_character(struct emulator *emulator, int count)
{
    if (!emulator->last_character)
        return;

    count = MIN(MAX(count, 1), emulator->grid.columns);
    for (int i = 0; i < count; i++)
        print_character(emulator, emulator->last_character);
}

/* The sequences that are not left to libvterm */

static void save_cursor(struct emulator *emulator)
{
    struct grid *grid = &emulator->grid;

    grid->saved_cursors[grid->shown] = grid->cursor;
}

static void restore_cursor(struct emulator *emulator)
{
    const struct grid *grid = &emulator->grid;

    cursor_move(emulator->cursor, grid->saved_cursors[grid->shown]);
}

static void clear_alternate_screen(struct grid *grid)
{
    for (int row = 0; row < grid->rows; row++)
        line_free(&grid->screens[ALTERNATE_SCREEN][row]);
}

static void enter_alternate_screen(struct emulator *emulator)
{
    if (emulator->grid.shown == ALTERNATE_SCREEN)
        return;

    save_cursor(emulator);
    clear_alternate_screen(&emulator->grid);
    emulator->grid.shown = ALTERNATE_SCREEN;
}

/* `mode` is the private mode that is being reset. */
static void leave_alternate_screen(struct emulator *emulator, int mode)
{
    if (emulator->grid.shown == PRIMARY_SCREEN)
        return;

    clear_alternate_screen(&emulator->grid);
    emulator->grid.shown = PRIMARY_SCREEN;
    if (mode == MODE_ALT_SCREEN_SAVE_CURSOR)
        restore_cursor(emulator);
}

static void set_private_mode(struct emulator *emulator, int mode)
{
    if (mode == MODE_SAVE_CURSOR)
        save_cursor(emulator);
    else if (modes_is_screen_switch(mode))
        enter_alternate_screen(emulator);
}

static void reset_private_mode(struct emulator *emulator, int mode)
{
    if (mode == MODE_SAVE_CURSOR)
        restore_cursor(emulator);
    else if (modes_is_screen_switch(mode))
        leave_alternate_screen(emulator, mode);
}

/* A screen that is erased as a whole goes to the history first, as in tmux and most terminals. */
static void update_history_for_erasure(struct grid *grid, int what)
{
    bool is_at_corner = grid->cursor.row == 0 && grid->cursor.column == 0;

    if (what == ERASE_HISTORY)
        history_clear(&grid->history);
    else if (what == ERASE_SCREEN || (what == ERASE_BELOW_CURSOR && is_at_corner))
        grid_copy_to_history(grid, grid_used_rows(grid));
}

static void full_reset(struct emulator *emulator)
{
    struct grid *grid = &emulator->grid;

    clear_alternate_screen(grid);
    grid->shown = PRIMARY_SCREEN;

    update_history_for_erasure(grid, ERASE_SCREEN);
    grid_erase(grid, grid_whole_area(grid), 0);

    grid->cursor = (struct position){0};
    grid->saved_cursors[PRIMARY_SCREEN] = grid->cursor;
    grid->saved_cursors[ALTERNATE_SCREEN] = grid->cursor;
    emulator->link = 0;
    restart_cursor(emulator);
}

/* Tokens */

static void feed_csi(struct emulator *emulator, const struct token *token)
{
    switch (token_id(token)) {
    case 'm': /* modes_track has set the pen, and that is all */
        return;
    case 'J':
        update_history_for_erasure(&emulator->grid, token_param(token, 0, ERASE_BELOW_CURSOR));
        break;
    case 'b':
        repeat_last_character(emulator, token_param(token, 0, 1));
        break;
    case 's': /* with side margins enabled, this sets them instead */
        if (!modes_private(&emulator->modes, MODE_SIDE_MARGINS))
            save_cursor(emulator);
        break;
    case 'u':
        restore_cursor(emulator);
        break;
    case SEQUENCE('?', 0, 'h'):
        for (unsigned i = 0; i < token->count; i++)
            set_private_mode(emulator, token->params[i]);
        break;
    case SEQUENCE('?', 0, 'l'):
    case SEQUENCE('?', 0, 'r'):
        for (unsigned i = 0; i < token->count; i++)
            reset_private_mode(emulator, token->params[i]);
        break;
    case SEQUENCE(0, '!', 'p'): /* a soft reset */
        restart_cursor(emulator);
        break;
    default:
        break;
    }

    cursor_sequence(emulator->cursor, token);
}

static void feed_esc(struct emulator *emulator, const struct token *token)
{
    switch (token_id(token)) {
    case 'c':
        full_reset(emulator);
        break;
    case '7':
        save_cursor(emulator);
        break;
    case '8':
        restore_cursor(emulator);
        break;
    default:
        cursor_sequence(emulator->cursor, token);
        break;
    }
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
    else if (token->kind == TOKEN_ESC)
        feed_esc(emulator, token);
    else if (token->kind == TOKEN_STRING && token->command == OSC_LINK)
        emulator->link = links_add(&emulator->grid.links, token->text);
}

void emulator_feed(struct emulator *emulator, const char *bytes, size_t len)
{
    const char *end = bytes + len;
    const struct token *token;

    while ((token = scan_next(&emulator->scanner, &bytes, end)))
        feed_token(emulator, token);
}

void emulator_skip(struct emulator *emulator, const char *bytes, size_t len)
{
    emulator->modes = (struct modes){0};
    emulator->scanner = (struct scanner){0};
    emulator->partial_len = 0;
    emulator->link = 0;

    const char *end = bytes + len;
    const struct token *token;
    while ((token = scan_next(&emulator->scanner, &bytes, end)))
        modes_track(&emulator->modes, token);

    /* The program may have switched screens in the gap. */
    if (emulator->modes.alternate)
        enter_alternate_screen(emulator);
    else
        leave_alternate_screen(emulator, MODE_ALT_SCREEN_SAVE_CURSOR);

    restart_cursor(emulator);
}

void emulator_align(struct emulator *emulator, int row)
{
    struct grid *grid = &emulator->grid;

    /* Once the program has scrolled, its rows are the terminal's rows. */
    if (row > grid->rows || grid->shown != PRIMARY_SCREEN || grid->history.row_count > 0)
        return;

    /* Nothing may be pushed off the bottom. */
    int free_rows = grid->rows - grid_used_rows(grid);
    int distance = MIN(row - 1 - grid->cursor.row, free_rows);
    if (distance <= 0)
        return;

    grid_scroll(grid, grid_whole_area(grid), -distance, 0, 0);
    for (int i = 0; i < distance; i++)
        grid_line(grid, i)->foreign = true;

    struct position *saved = &grid->saved_cursors[PRIMARY_SCREEN];
    saved->row = MIN(saved->row + distance, grid->rows - 1);
    grid->cursor.row += distance;
    restart_cursor(emulator);
}
