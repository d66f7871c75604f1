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

static void drop(struct history *history, struct history_row *row)
{
    TAILQ_REMOVE(&history->rows, row, next);
    history->row_count--;
    history->line_count -= !row->runs_on;
    history->bytes -= row->len;
    free(row);
}

static bool is_too_large(const struct history *history)
{
    return history->line_count > SCREEN_HISTORY_LINES || history->bytes > HISTORY_BYTES_MAX ||
           (history->row_count > SCREEN_HISTORY_LINES && history->bytes > SCREEN_HISTORY_BYTES);
}

void history_push(struct history *history, const struct line *line, bool runs_on, int columns,
                  const struct links *links)
{
    struct buf *text = &history->scratch;
    buf_truncate(text, 0);
    line_write(line, 0, columns, links, text);
    struct history_row *row = xresize(NULL, 1, sizeof(*row) + text->len);
    row->len = (uint32_t)text->len;
    row->columns = (uint16_t)columns;
    row->runs_on = runs_on;
    memcpy(row->text, buf_text(text), text->len);
    TAILQ_INSERT_TAIL(&history->rows, row, next);
    history->row_count++;
    history->line_count += !runs_on;
    history->bytes += row->len;
    while (is_too_large(history))
        drop(history, TAILQ_FIRST(&history->rows));
}

struct history_row *history_newest(const struct history *history)
{
    return TAILQ_LAST(&history->rows, history_rows);
}

void history_pop(struct history *history, struct line *line, struct links *links)
{
    struct history_row *row = history_newest(history);
    line_read(line, row->text, row->len, links);
    line->wrapped = row->runs_on;
    drop(history, row);
}

void history_clear(struct history *history)
{
    while (history->row_count)
        drop(history, TAILQ_FIRST(&history->rows));
    buf_free(&history->scratch);
}
