#include "programs/screen/history.h"

#include "session/protocol/screen.h"

#include <stdlib.h>
#include <string.h>

enum {
    HISTORY_BYTES_MAX = 8 << 20
};

void history_init(struct history *history)
{
    *history = (struct history){0};
    TAILQ_INIT(&history->rows);
}

struct history_row *history_oldest(const struct history *history)
{
    return TAILQ_FIRST(&history->rows);
}

struct history_row *history_newest(const struct history *history)
{
    return TAILQ_LAST(&history->rows, history_rows);
}

struct history_row *history_older(const struct history_row *row)
{
    return TAILQ_PREV(row, history_rows, entry);
}

struct history_row *history_newer(const struct history_row *row)
{
    return TAILQ_NEXT(row, entry);
}

static void append_row(struct history *history, struct history_row *row)
{
    TAILQ_INSERT_TAIL(&history->rows, row, entry);

    history->row_count++;
    history->bytes += row->len;
    if (!row->wrapped)
        history->line_count++;
}

static void remove_row(struct history *history, struct history_row *row)
{
    TAILQ_REMOVE(&history->rows, row, entry);

    history->row_count--;
    history->bytes -= row->len;
    if (!row->wrapped)
        history->line_count--;
    free(row);
}

static bool is_too_large(const struct history *history)
{
    if (history->line_count > SCREEN_HISTORY_LINES || history->bytes > HISTORY_BYTES_MAX)
        return true;

    /* Long lines may take more rows than that, as long as they take few bytes. */
    return history->row_count > SCREEN_HISTORY_LINES && history->bytes > SCREEN_HISTORY_BYTES;
}

void history_push(struct history *history, const struct line *line, bool wrapped, int columns,
                  const struct links *links)
{
    struct buf *text = &history->scratch;
    buf_truncate(text, 0);
    line_write(line, 0, columns, links, text);

    struct history_row *row = xresize(NULL, 1, sizeof(*row) + text->len);
    row->len = (uint32_t)text->len;
    row->columns = (uint16_t)columns;
    row->wrapped = wrapped;
    memcpy(row->text, buf_text(text), text->len);
    append_row(history, row);

    while (is_too_large(history))
        remove_row(history, history_oldest(history));
}

void history_pop(struct history *history, struct line *line, struct links *links)
{
    struct history_row *row = history_newest(history);

    line_read(line, row->text, row->len, links);
    line->wrapped = row->wrapped;
    remove_row(history, row);
}

void history_clear(struct history *history)
{
    while (history->row_count > 0)
        remove_row(history, history_oldest(history));
    buf_free(&history->scratch);
}
