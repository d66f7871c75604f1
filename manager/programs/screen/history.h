/* The rows that have scrolled off the screen, kept as text: a cell takes 48 times the room. */
#pragma once

#include "programs/screen/line.h"

#include <sys/queue.h>

struct history_row {
    TAILQ_ENTRY(history_row) next;
    uint32_t len;
    uint16_t columns; /* of the screen that it left */
    bool runs_on;
    char text[]; /* from line_write */
};

struct history {
    TAILQ_HEAD(history_rows, history_row) rows;
    size_t row_count, line_count, bytes;
    struct buf scratch;
};

void history_init(struct history *history);

/* Drops the oldest rows beyond the limits in protocol/screen.h, and beyond 8 MiB in any case. */
void history_push(struct history *history, const struct line *line, bool runs_on, int columns,
                  const struct links *links);

/* The row that came last, or NULL. history_pop moves it into an empty line. */
struct history_row *history_newest(const struct history *history);
void history_pop(struct history *history, struct line *line, struct links *links);

/* Leaves it empty and usable. */
void history_clear(struct history *history);
