/* A line of styled cells that is safe to show and whose width is known, made from hostile text. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>
#include <stdint.h>
#include <wchar.h>

/* A colour is 0 for the terminal's own, or one of these added to an index or to 0xRRGGBB. */
enum {
    INK_INDEXED = 1 << 24,
    INK_RGB = 2 << 24,
    INK_VALUE = 0xffffff
};

enum style_flags {
    STYLE_BOLD = 1,
    STYLE_DIM = 2,
    STYLE_ITALIC = 4,
    STYLE_UNDERLINE = 8,
    STYLE_REVERSE = 16,
    STYLE_HIDDEN = 32,
};

struct style {
    uint32_t fg, bg;
    unsigned flags;
};

enum {
    GLYPH_CHARS_MAX = 4, /* a character and its combining marks */
    GLYPHS_MAX = 1 << 16
};

struct glyph {
    wchar_t chars[GLYPH_CHARS_MAX + 1];
    int width;
    struct style style;
};

struct glyphs {
    struct glyph *items;
    size_t count, capacity;
    int width;
};

#define autoglyphs CLEANUP(glyphs_free)

/* The first form in a UTF-8 locale, else the second. */
const char *glyphs_symbol(const char *unicode, const char *ascii);

/* Adds one character; false if it cannot be shown in this locale. */
bool glyphs_add(struct glyphs *line, uint32_t character, struct style style);

/* Adds text. What cannot be shown is spelled out, so that different names look different. */
void glyphs_add_text(struct glyphs *line, const char *text, struct style style);
PRINTF(3, 4) void glyphs_printf(struct glyphs *line, struct style style, const char *format, ...);

/* Shorten a line to `width` columns, with a mark where something is missing. */
void glyphs_keep_start(struct glyphs *line, int width);
void glyphs_keep_end(struct glyphs *line, int width);

/* How many glyphs from `start` on make a line of at most `width`, broken after a space if it can.
 */
size_t glyphs_wrap(const struct glyphs *line, size_t start, int width);

int glyphs_text_width(const char *text);
void glyphs_free(struct glyphs *line);
