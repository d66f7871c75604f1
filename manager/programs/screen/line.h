/* One row of cells, and its form as text with escape sequences. A range of columns goes from `from`
 * up to, but not including, `to`. */
#pragma once

#include "programs/screen/links.h"
#include "session/term/pen.h"

enum {
    CELL_TEXT_MAX = 28,
    CELL_WIDE = 2, /* the width of a character that takes two columns */
};

/* A wide character takes two cells. The second has width 0 and no text. */
struct cell {
    struct pen pen;
    uint16_t link; /* a number from links_add, or 0 */
    uint8_t width;
    uint8_t len;
    char text[CELL_TEXT_MAX]; /* a character and its combining marks, in UTF-8 */
};

/* Zero is an empty line. */
struct line {
    struct cell *cells;
    int used; /* the columns from here on are blank, and have no cells */
    int capacity;
    uint32_t fill; /* the background colour of those blank columns */
    bool wrapped;  /* the text continues in the next row */
    bool foreign;  /* a placeholder for a row that the user's terminal had before the program */
};

/* How many columns a character takes. It is 0 for one that combines with the character in
 * `previous`, which may be NULL. */
int cell_width(const struct cell *previous, uint32_t character);

/* Adds a character to the cell's text, if there is room. */
void cell_append(struct cell *cell, uint32_t character);

void line_put(struct line *line, int column, const struct cell *cell);

/* The cell whose character covers this column, or NULL if nothing is written there. */
struct cell *line_cell(const struct line *line, int column);

/* Blanks a range, in a row that is `columns` wide. */
void line_erase(struct line *line, int from, int to, int columns, uint32_t background);

/* Copies a range of `source` to column `at` of `target`, which may be the same line. */
void line_copy(struct line *target, int at, const struct line *source, int from, int to);

/* Whether a terminal that is `columns` wide would wrap exactly between these two lines, if they
 * were printed as one. */
bool line_wraps_into(const struct line *line, const struct line *next, int columns);

/* Appends the text and the sequences that draw a range. They start and end with the default pen,
 * and are only SGR, OSC 8 and EL. */
void line_write(const struct line *line, int from, int to, const struct links *links,
                struct buf *out);

/* Reads what line_write has written, into an empty line. */
void line_read(struct line *line, const char *bytes, size_t len, struct links *links);

/* Leaves an empty line. */
void line_free(struct line *line);
