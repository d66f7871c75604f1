/* The scrollback: the rows that have left the top of the screen. They are kept as text, because a
 * cell takes 48 times the room of a character. */
#pragma once

#include "programs/screen/line.h"

#include <sys/queue.h>

struct history_row {
    TAILQ_ENTRY(history_row) entry;
    uint32_t len;
    uint16_t columns; /* the width of the screen that it left */
    bool wrapped;     /* its text continues in the next row */
    char text[];      /* from line_write */
};

struct history {
    TAILQ_HEAD(history_rows, history_row) rows; /* oldest first */
    size_t row_count;
    size_t line_count; /* rows that wrap into each other count as one line */
    size_t bytes;
    struct buf scratch; /* reused by each history_push */
};

void history_init(struct history *history);

/* Adds a row. Then drops the oldest rows that exceed the limits in session/protocol/screen.h, or
 * 8 MiB in any case. */
void history_push(struct history *history, const struct line *line, bool wrapped, int columns,
                  const struct links *links);

/* Moves the newest row, which must exist, into an empty line. */
void history_pop(struct history *history, struct line *line, struct links *links);

/* Frees the rows, and leaves the history usable. */
void history_clear(struct history *history);

/* Each of these returns NULL if there is no such row. */
struct history_row *history_oldest(const struct history *history);
struct history_row *history_newest(const struct history *history);
struct history_row *history_older(const struct history_row *row);
struct history_row *history_newer(const struct history_row *row);
