/* One row of cells, and its form as text with escape sequences. */
#pragma once

#include "session/term/pen.h"

enum {
    CELL_TEXT_MAX = 28,
    LINKS_MAX = 1024, /* a cell whose link is older than that many others loses it */
};

struct cell {
    struct pen pen;
    uint16_t link;
    uint8_t width; /* 0 for the right half of a wide character */
    uint8_t len;
    char text[CELL_TEXT_MAX]; /* a character and its combining marks */
};

/* Zero is an empty one. */
struct line {
    struct cell *cells;
    int used, capacity;
    uint32_t fill; /* the background colour from `used` on */
    bool wrapped;  /* the text runs on in the next row */
    bool foreign;  /* it stands for a row that the user's terminal had before the program */
};

/* The OSC 8 targets that cells refer to by number. 0 is none. */
struct links {
    uint16_t newest;
    char *targets[LINKS_MAX];
};

/* Takes the text of an OSC 8. */
uint16_t links_add(struct links *links, const char *target);
void links_free(struct links *links);

/* The columns that a character takes: 0 if it joins the one in `previous`, which may be NULL. */
int cell_width(const struct cell *previous, uint32_t character);
void cell_append(struct cell *cell, uint32_t character);

void line_put(struct line *line, int column, const struct cell *cell);

/* The cell that covers a column, or NULL if nothing is written there. */
struct cell *line_cell(const struct line *line, int column);

/* Blanks the columns from `from` up to `to`, in a row of `columns`. */
void line_erase(struct line *line, int from, int to, int columns, uint32_t background);

/* Copies the columns from `from` up to `to` into `target`, which may be the same line. */
void line_copy(struct line *target, int at, const struct line *source, int from, int to);

/* Whether printing both lines in a terminal of `columns` wraps exactly between them. */
bool line_runs_on(const struct line *line, const struct line *next, int columns);

/* Appends what draws the cells from `from` up to at most `to`. It starts and ends with the default
 * pen, and holds only SGR, OSC 8 and EL. */
void line_write(const struct line *line, int from, int to, const struct links *links,
                struct buf *out);

/* The reverse, into an empty line. */
void line_read(struct line *line, const char *bytes, size_t len, struct links *links);
void line_free(struct line *line);
