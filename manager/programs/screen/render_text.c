#include "programs/screen/render_text.h"

#include "session/term/codes.h"

static int count_characters(const char *bytes, size_t len)
{
    int count = 0;

    for (size_t i = 0; i < len; i++)
        if (!utf8_is_continuation((unsigned char)bytes[i]))
            count++;
    return count;
}

/* Appends a row that line_write has written, without its sequences and its trailing spaces. If
 * `colored` is set, SGR sequences are kept. Returns the number of characters. */
static int add_row_text(const char *row, size_t len, bool colored, struct buf *out)
{
    struct scanner scanner = {0};
    const char *end = row + len;
    const struct token *token;
    size_t start = out->len;
    int characters = 0;

    while ((token = scan_next(&scanner, &row, end))) {
        if (token->kind == TOKEN_TEXT) {
            buf_add(out, token->bytes, token->len);
            characters += count_characters(token->bytes, token->len);
        } else if (colored && token->kind == TOKEN_CSI && token->final == 'm') {
            buf_add(out, token->bytes, token->len);
        }
    }

    while (out->len > start && out->data[out->len - 1] == ' ') {
        buf_truncate(out, out->len - 1);
        characters--;
    }
    return characters;
}

/* The mark tells the redaction of secrets that the row's text may go on in the next row. */
static void end_row(const struct screen_request *request, bool may_continue, struct buf *out)
{
    if (request->with_marks && may_continue)
        buf_add_char(out, SCREEN_MARK_FULL);
    else
        buf_add_char(out, '\n');
}

/* Returns NULL if no history is to be rendered. */
static const struct history_row *first_history_row(const struct history *history,
                                                   const struct screen_request *request)
{
    if (request->with_history)
        return history_oldest(history);
    if (!request->with_marks)
        return NULL;

    /* Redaction needs the last rows, because a secret may have begun above the screen. */
    const struct history_row *row = history_newest(history);
    if (!row)
        return NULL;

    for (int count = 1; count < SCREEN_ROWS_ABOVE && history_older(row); count++)
        row = history_older(row);
    return row;
}

static void add_history(const struct grid *grid, const struct screen_request *request,
                        struct buf *out)
{
    const struct history_row *first = first_history_row(&grid->history, request);
    bool colored = request->form == FORM_COLORED;

    for (const struct history_row *row = first; row; row = history_newer(row)) {
        int characters = add_row_text(row->text, row->len, colored, out);
        end_row(request, row->wrapped || characters >= row->columns, out);
    }
}

static void add_screen(const struct grid *grid, const struct screen_request *request,
                       struct buf *out)
{
    autobuf struct buf written = {0};
    bool colored = request->form == FORM_COLORED;

    for (int row = 0; row < grid->rows; row++) {
        const struct line *line = grid_line(grid, row);
        if (line->foreign)
            continue;

        buf_truncate(&written, 0);
        line_write(line, 0, grid->columns, &grid->links, &written);

        int characters = add_row_text(buf_text(&written), written.len, colored, out);
        end_row(request, line->wrapped || characters >= grid->columns, out);
    }
}

/* Only the bytes from `start` on are looked at. */
static bool ends_in_empty_row(const struct buf *out, size_t start)
{
    if (out->len == start || out->data[out->len - 1] != '\n')
        return false;
    if (out->len == start + 1)
        return true;

    char before = out->data[out->len - 2];
    return before == '\n' || before == SCREEN_MARK_FULL;
}

void render_text(const struct grid *grid, const struct screen_request *request, struct buf *out)
{
    size_t visible_start = out->len;

    add_history(grid, request, out);
    if (request->with_marks && !request->with_history) {
        buf_add_char(out, SCREEN_MARK_TOP);
        visible_start = out->len;
    }

    add_screen(grid, request, out);

    while (ends_in_empty_row(out, visible_start))
        buf_truncate(out, out->len - 1);
}
