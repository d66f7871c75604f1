#include "programs/screen/line.h"

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

enum {
    CAPACITY_STEP = 16
};

/* Ranges of Unicode. */
enum {
    FIRST_SYMBOL = 0x2600,
    FIRST_EMOJI = 0x1f300,
    FIRST_SKIN_TONE = 0x1f3fb,
    LAST_SKIN_TONE = 0x1f3ff,
    END_OF_IDEOGRAPHS = 0x40000,
};

/* Cells */

static bool ends_in_zero_width_joiner(const struct cell *cell)
{
    static const char joiner[] = "\u200d";
    size_t len = strlen(joiner);

    return cell->len > len && memcmp(cell->text + cell->len - len, joiner, len) == 0;
}

/* Whether the character is a further part of the emoji in `previous`. */
static bool continues_emoji(const struct cell *previous, uint32_t character)
{
    bool is_skin_tone = character >= FIRST_SKIN_TONE && character <= LAST_SKIN_TONE;

    if (is_skin_tone && previous->width == CELL_WIDE)
        return true;
    return character >= FIRST_SYMBOL && ends_in_zero_width_joiner(previous);
}

int cell_width(const struct cell *previous, uint32_t character)
{
    if (previous && continues_emoji(previous, character))
        return 0;

    int width = wcwidth((wchar_t)character);
    if (width >= 0)
        return width;

    /* Most of what is newer than the C library's tables is emoji and ideographs. */
    if (character >= FIRST_EMOJI && character < END_OF_IDEOGRAPHS)
        return CELL_WIDE;
    return 1;
}

static int utf8_size(uint32_t character)
{
    if (character < 0x80)
        return 1;
    if (character < 0x800)
        return 2;
    if (character < 0x10000)
        return 3;
    return 4;
}

void cell_append(struct cell *cell, uint32_t character)
{
    static const unsigned char first_byte_marks[] = {[1] = 0, [2] = 0xc0, [3] = 0xe0, [4] = 0xf0};

    int size = utf8_size(character);
    if (cell->len + size > CELL_TEXT_MAX)
        return;

    /* Encode it as UTF-8, from the last byte back. Each byte but the first holds six bits. */
    char *bytes = cell->text + cell->len;
    for (int i = size - 1; i > 0; i--) {
        bytes[i] = (char)(0x80 | (character & 0x3f));
        character >>= 6;
    }
    bytes[0] = (char)(first_byte_marks[size] | character);

    cell->len += size;
}

static struct cell blank_cell(uint32_t background)
{
    return (struct cell){.pen.background = background, .width = 1, .len = 1, .text = " "};
}

/* Changing a line */

/* Makes sure that the first `count` columns have cells. */
static inline void extend(struct line *line, int count)
{
    if (count > line->capacity) {
        line->capacity = roundup(count, CAPACITY_STEP);
        line->cells = xresize(line->cells, (size_t)line->capacity, sizeof(struct cell));
    }

    while (line->used < count)
        line->cells[line->used++] = blank_cell(line->fill);
    line->foreign = false;
}

/* If this column is the second half of a wide character, blanks both halves. */
static inline void break_wide_character(struct line *line, int column)
{
    if (column <= 0 || column >= line->used || line->cells[column].width != 0)
        return;

    struct cell blank = blank_cell(line->cells[column].pen.background);
    line->cells[column - 1] = blank;
    line->cells[column] = blank;
}

void line_put(struct line *line, int column, const struct cell *cell)
{
    int end = column + cell->width;

    break_wide_character(line, column);
    break_wide_character(line, end);
    extend(line, end);

    line->cells[column] = *cell;
    if (cell->width == CELL_WIDE)
        line->cells[column + 1] = (struct cell){.pen = cell->pen};
}

struct cell *line_cell(const struct line *line, int column)
{
    if (column < 0 || column >= line->used)
        return NULL;

    if (column > 0 && line->cells[column].width == 0)
        column--;
    return &line->cells[column];
}

static void erase_to_end(struct line *line, int from, uint32_t background)
{
    /* The blank columns before `from` keep their colour, so they now need cells. */
    if (background != line->fill)
        extend(line, from);

    line->used = MIN(line->used, from);
    line->fill = background;
    line->wrapped = false;
    line->foreign = false;
}

void line_erase(struct line *line, int from, int to, int columns, uint32_t background)
{
    if (from >= to)
        return;

    break_wide_character(line, from);
    break_wide_character(line, to);

    bool rest_is_blank_alike = to >= line->used && background == line->fill;
    if (to >= columns || rest_is_blank_alike) {
        erase_to_end(line, from, background);
        return;
    }

    extend(line, to);
    for (int column = from; column < to; column++)
        line->cells[column] = blank_cell(background);
}

void line_copy(struct line *target, int at, const struct line *source, int from, int to)
{
    if (from >= to)
        return;

    /* Take a copy of the cells first, because the two ranges may overlap. */
    int count = MAX(MIN(to, source->used) - from, 0);
    autofree struct cell *cells = xalloc(((size_t)count + 1) * sizeof(*cells));
    if (count > 0)
        memcpy(cells, source->cells + from, (size_t)count * sizeof(*cells));

    line_erase(target, at, at + (to - from), INT_MAX, source->fill);

    /* A wide character that either end of the range cuts in half is left out. */
    for (int i = 0; i < count; i++)
        if (cells[i].width > 0 && i + cells[i].width <= count)
            line_put(target, at + i, &cells[i]);
}

bool line_wraps_into(const struct line *line, const struct line *next, int columns)
{
    if (!line->wrapped || next->used == 0)
        return false;
    if (line->used == columns)
        return true;

    /* A wide character does not fit into the last column. */
    return line->used == columns - 1 && next->cells[0].width == CELL_WIDE;
}

void line_free(struct line *line)
{
    free(line->cells);
    *line = (struct line){0};
}

/* A line as text */

void line_write(const struct line *line, int from, int to, const struct links *links,
                struct buf *out)
{
    struct pen pen = {0};
    const char *open_link = NULL;

    for (int column = from; column < line->used; column++) {
        const struct cell *cell = &line->cells[column];
        if (column + cell->width > to)
            break;
        if (cell->width == 0)
            continue;

        if (!pen_equal(&pen, &cell->pen)) {
            pen = cell->pen;
            pen_write(&pen, out);
        }

        const char *link = links_target(links, cell->link);
        if (link != open_link) {
            open_link = link;
            links_write(link, out);
        }

        /* Most cells have one byte, for which there is a faster call. */
        if (cell->len == 1)
            buf_add_char(out, cell->text[0]);
        else
            buf_add(out, cell->text, cell->len);
    }

    if (open_link)
        links_write(NULL, out);

    /* Erasing the rest of the row paints it in the pen's background colour. */
    if (line->fill && line->used < to) {
        pen = (struct pen){.background = line->fill};
        pen_write(&pen, out);
        buf_add_text(out, "\033[K");
    }

    if (!pen_is_default(&pen))
        buf_add_text(out, "\033[0m");
}

/* `style` is an empty cell with the pen and the link to use. */
static void append_character(struct line *line, uint32_t character, const struct cell *style)
{
    struct cell *previous = line_cell(line, line->used - 1);
    int width = cell_width(previous, character);

    if (width == 0) {
        if (previous)
            cell_append(previous, character);
        return;
    }

    struct cell cell = *style;
    cell.width = (uint8_t)width;
    cell_append(&cell, character);
    line_put(line, line->used, &cell);
}

static void append_text(struct line *line, const char *bytes, size_t len, const struct cell *style)
{
    size_t offset = 0;

    for (;;) {
        uint32_t character;
        size_t size = text_decode(bytes + offset, len - offset, &character);
        if (size == 0)
            return;

        append_character(line, character, style);
        offset += size;
    }
}

void line_read(struct line *line, const char *bytes, size_t len, struct links *links)
{
    struct scanner scanner = {0};
    struct cell style = {0};
    const char *end = bytes + len;
    const struct token *token;

    while ((token = scan_next(&scanner, &bytes, end))) {
        if (token->kind == TOKEN_TEXT)
            append_text(line, token->bytes, token->len, &style);
        else if (token->kind == TOKEN_STRING)
            style.link = links_add(links, token->text);
        else if (token->final == 'm')
            pen_apply(&style.pen, token);
        else /* EL is all that is left */
            line->fill = style.pen.background;
    }
}
