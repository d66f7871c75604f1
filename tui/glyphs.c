#include "tui/glyphs.h"

#include "base/text.h"

#include <langinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_unicode(void)
{
    return text_is(nl_langinfo(CODESET), "UTF-8");
}

const char *glyphs_symbol(const char *unicode, const char *ascii)
{
    return is_unicode() ? unicode : ascii;
}

/* Terminals disagree on how joiners and selectors change a width, and the others reorder text. */
static bool upsets_layout(uint32_t c)
{
    return c == 0x61c || (c >= 0x200b && c <= 0x200f) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2060 && c <= 0x206f) || (c >= 0xfe00 && c <= 0xfe0f) || c == 0xfeff ||
           c >= 0xe0000;
}

bool glyphs_add(struct glyphs *line, uint32_t character, struct style style)
{
    int width = character < 0x80 || is_unicode() ? wcwidth((wchar_t)character) : -1;
    if (width < 0 || character == 0 || (width == 0 && line->count == 0))
        return false;
    if (width == 0) {
        wchar_t *chars = line->items[line->count - 1].chars;
        size_t len = wcslen(chars);
        if (len < GLYPH_CHARS_MAX && !upsets_layout(character))
            chars[len] = (wchar_t)character;
        return true;
    }
    if (line->count == GLYPHS_MAX)
        return true;
    if (line->count == line->capacity) {
        line->capacity = line->capacity ? 2 * line->capacity : 32;
        line->items = xresize(line->items, line->capacity, sizeof(struct glyph));
    }
    line->items[line->count++] = (struct glyph){{(wchar_t)character}, width, style};
    line->width += width;
    return true;
}

void glyphs_add_text(struct glyphs *line, const char *text, struct style style)
{
    autofree char *safe = text_escape(text);
    for (size_t at = 0, len = strlen(safe); at < len;) {
        uint32_t character = 0;
        at += text_decode(safe + at, len - at, &character);
        if (!glyphs_add(line, character, style))
            glyphs_printf(line, style, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
    }
}

void glyphs_printf(struct glyphs *line, struct style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    autofree char *text = xvformat(format, arguments);
    va_end(arguments);
    glyphs_add_text(line, text, style);
}

static struct glyph cut_mark(struct style style)
{
    return (struct glyph){{is_unicode() ? L'\u2026' : L'>'}, 1, style};
}

void glyphs_keep_start(struct glyphs *line, int width)
{
    if (line->width <= width || line->count == 0)
        return;
    while (line->count && line->width >= width)
        line->width -= line->items[--line->count].width;
    if (width > 0) {
        line->items[line->count] = cut_mark(line->items[line->count].style);
        line->count++;
        line->width++;
    }
}

void glyphs_keep_end(struct glyphs *line, int width)
{
    if (line->width <= width || width <= 0) {
        glyphs_keep_start(line, width);
        return;
    }
    size_t dropped = 0;
    while (line->width >= width)
        line->width -= line->items[dropped++].width;
    line->items[0] = cut_mark(line->items[0].style);
    if (!is_unicode())
        line->items[0].chars[0] = L'<';
    memmove(line->items + 1, line->items + dropped, (line->count - dropped) * sizeof(struct glyph));
    line->count -= dropped - 1;
    line->width++;
}

size_t glyphs_wrap(const struct glyphs *line, size_t start, int width)
{
    size_t after_space = 0;
    for (size_t count = 0; start + count < line->count; count++) {
        const struct glyph *glyph = &line->items[start + count];
        if (glyph->chars[0] == L' ')
            after_space = count + 1;
        if ((width -= glyph->width) < 0)
            return after_space ? after_space : count + (count == 0);
    }
    return line->count - start;
}

int glyphs_text_width(const char *text)
{
    autoglyphs struct glyphs line = {0};
    glyphs_add_text(&line, text, (struct style){0});
    return line.width;
}

void glyphs_free(struct glyphs *line)
{
    free(line->items);
    *line = (struct glyphs){0};
}
