#include "programs/screen/line.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum {
    LINK_TEXT_MAX = 2100,
    LINKS_COMPARED = 32
};

static const char *link_target(const struct links *links, uint16_t link)
{
    bool known = link && (uint16_t)(links->newest - link) < LINKS_MAX;
    return known ? links->targets[link % LINKS_MAX] : NULL;
}

uint16_t links_add(struct links *links, const char *target)
{
    const char *address = strchr(target, ';');
    if (!address || !address[1] || strlen(target) > LINK_TEXT_MAX)
        return 0;
    /* A program that repaints sends the same few links again and again. */
    for (int age = 0; age < LINKS_COMPARED; age++)
        if (text_is(link_target(links, (uint16_t)(links->newest - age)), target))
            return (uint16_t)(links->newest - age);
    links->newest = links->newest == UINT16_MAX ? 1 : links->newest + 1;
    free(links->targets[links->newest % LINKS_MAX]);
    links->targets[links->newest % LINKS_MAX] = xstrdup(target);
    return links->newest;
}

void links_free(struct links *links)
{
    for (size_t i = 0; i < LINKS_MAX; i++)
        mem_free(&links->targets[i]);
}

int cell_width(const struct cell *previous, uint32_t character)
{
    static const char joiner[] = "\u200d";
    bool is_skin_tone = character >= 0x1f3fb && character <= 0x1f3ff;
    if (previous && is_skin_tone && previous->width == 2)
        return 0;
    if (previous && character >= 0x2600 && previous->len > 3 &&
        memcmp(previous->text + previous->len - 3, joiner, 3) == 0)
        return 0;
    int width = wcwidth((wchar_t)character);
    /* Most of what is newer than the C library's tables is emoji and ideographs. */
    return width >= 0 ? width : character >= 0x1f300 && character < 0x40000 ? 2 : 1;
}

void cell_append(struct cell *cell, uint32_t character)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    int size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    if (cell->len + size > CELL_TEXT_MAX)
        return;
    for (int i = size - 1; i > 0; i--, character >>= 6)
        cell->text[cell->len + i] = (char)(0x80 | (character & 0x3f));
    cell->text[cell->len] = (char)(leads[size] | character);
    cell->len += size;
}

static struct cell blank(uint32_t background)
{
    return (struct cell){.pen.background = background, .width = 1, .len = 1, .text = " "};
}

static void extend(struct line *line, int used)
{
    if (used > line->capacity) {
        line->capacity = (used + 15) & ~15;
        line->cells = xresize(line->cells, (size_t)line->capacity, sizeof(struct cell));
    }
    while (line->used < used)
        line->cells[line->used++] = blank(line->fill);
    line->foreign = false;
}

/* Blanks a wide character that lies across the left edge of `column`. */
static void split_at(struct line *line, int column)
{
    if (column > 0 && column < line->used && line->cells[column].width == 0)
        line->cells[column - 1] = line->cells[column] = blank(line->cells[column].pen.background);
}

void line_put(struct line *line, int column, const struct cell *cell)
{
    split_at(line, column);
    split_at(line, column + cell->width);
    extend(line, column + cell->width);
    line->cells[column] = *cell;
    if (cell->width == 2)
        line->cells[column + 1] = (struct cell){.pen = cell->pen};
}

struct cell *line_cell(const struct line *line, int column)
{
    if (column < 0 || column >= line->used)
        return NULL;
    return &line->cells[column - (column > 0 && line->cells[column].width == 0)];
}

void line_erase(struct line *line, int from, int to, int columns, uint32_t background)
{
    if (from >= to)
        return;
    split_at(line, from);
    split_at(line, to);
    if (to >= columns || (to >= line->used && background == line->fill)) {
        if (background != line->fill)
            extend(line, from);
        line->used = from < line->used ? from : line->used;
        line->fill = background;
        line->wrapped = line->foreign = false;
        return;
    }
    extend(line, to);
    for (int column = from; column < to; column++)
        line->cells[column] = blank(background);
}

void line_copy(struct line *target, int at, const struct line *source, int from, int to)
{
    int count = to - from, written = source->used < to ? source->used - from : count;
    if (count <= 0)
        return;
    written = written < 0 ? 0 : written;
    autofree struct cell *cells = xalloc(((size_t)written + 1) * sizeof(*cells));
    if (written)
        memcpy(cells, source->cells + from, (size_t)written * sizeof(*cells));
    line_erase(target, at, at + count, INT32_MAX, source->fill);
    for (int i = 0; i < written; i++)
        if (cells[i].width && i + cells[i].width <= written)
            line_put(target, at + i, &cells[i]);
}

bool line_runs_on(const struct line *line, const struct line *next, int columns)
{
    return line->wrapped && next->used > 0 &&
           (line->used == columns || (line->used == columns - 1 && next->cells[0].width == 2));
}

static void write_link(const char *target, struct buf *out)
{
    buf_printf(out, "\033]8;%s\033\\", target ? target : ";");
}

void line_write(const struct line *line, int from, int to, const struct links *links,
                struct buf *out)
{
    struct pen pen = {0};
    const char *target = NULL;
    for (int column = from; column < line->used; column++) {
        const struct cell *cell = &line->cells[column];
        if (column + cell->width > to)
            break;
        if (cell->width == 0)
            continue;
        if (!pen_equal(&pen, &cell->pen))
            pen_write(&cell->pen, out);
        pen = cell->pen;
        if (link_target(links, cell->link) != target) {
            target = link_target(links, cell->link);
            write_link(target, out);
        }
        if (cell->len == 1)
            buf_add_char(out, cell->text[0]);
        else
            buf_add(out, cell->text, cell->len);
    }
    if (target)
        write_link(NULL, out);
    if (line->fill && line->used < to) {
        pen = (struct pen){.background = line->fill};
        pen_write(&pen, out);
        buf_add_text(out, "\033[K");
    }
    if (!pen_is_default(&pen))
        buf_add_text(out, "\033[0m");
}

static void read_text(struct line *line, const struct token *token, const struct cell *style)
{
    uint32_t character;
    for (size_t at = 0, size; (size = text_decode(token->bytes + at, token->len - at, &character));
         at += size) {
        struct cell *previous = line_cell(line, line->used - 1), cell = *style;
        cell.width = (uint8_t)cell_width(previous, character);
        if (cell.width) {
            cell_append(&cell, character);
            line_put(line, line->used, &cell);
        } else if (previous) {
            cell_append(previous, character);
        }
    }
}

void line_read(struct line *line, const char *bytes, size_t len, struct links *links)
{
    struct scanner scanner = {0};
    struct cell style = {0};
    const char *end = bytes + len;
    for (const struct token *token; (token = scan_next(&scanner, &bytes, end));) {
        if (token->kind == TOKEN_TEXT)
            read_text(line, token, &style);
        else if (token->kind == TOKEN_STRING)
            style.link = links_add(links, token->text);
        else if (token->final == 'm')
            pen_apply(&style.pen, token);
        else
            line->fill = style.pen.background;
    }
}

void line_free(struct line *line)
{
    free(line->cells);
    *line = (struct line){0};
}
