#include "tui/preview.h"

#include "base/text.h"

#include <string.h>

enum {
    PARAMETERS_MAX = 48,
    PARAMETER_MAX = 9999
};

struct parameters {
    unsigned values[PARAMETERS_MAX];
    bool joined[PARAMETERS_MAX]; /* to the one before, by a colon */
    size_t count;
};

static const struct {
    unsigned on, off, flag;
} attributes[] = {
    {1, 22, STYLE_BOLD},      {2, 22, STYLE_DIM},        {3, 23, STYLE_ITALIC},
    {4, 24, STYLE_UNDERLINE}, {21, 24, STYLE_UNDERLINE}, {7, 27, STYLE_REVERSE},
    {8, 28, STYLE_HIDDEN},
};

static bool read_parameters(const char *text, const char *end, struct parameters *out)
{
    *out = (struct parameters){.count = 1};
    for (; text < end; text++) {
        unsigned *value = &out->values[out->count - 1];
        if (*text >= '0' && *text <= '9')
            *value = *value * 10 + (unsigned)(*text - '0');
        else if ((*text == ';' || *text == ':') && out->count < PARAMETERS_MAX)
            out->joined[out->count++] = *text == ':';
        else
            return false;
        if (*value > PARAMETER_MAX)
            return false;
    }
    return true;
}

/* Reads `5;N` or `2;R;G;B` and returns how many values that took, or 0. */
static size_t read_color(const unsigned *values, size_t count, bool colons, uint32_t *ink)
{
    if (count >= 2 && values[0] == 5 && values[1] <= 255) {
        *ink = INK_INDEXED | values[1];
        return 2;
    }
    if (count < 4 || values[0] != 2)
        return 0;
    const unsigned *rgb = values + 1 + (colons && count > 4); /* past the colour space */
    if ((rgb[0] | rgb[1] | rgb[2]) > 255)
        return 0;
    *ink = INK_RGB | rgb[0] << 16 | rgb[1] << 8 | rgb[2];
    return 4;
}

static void apply_code(unsigned code, struct style *style)
{
    uint32_t *ink = code / 10 == 3 || code / 10 == 9    ? &style->fg
                    : code / 10 == 4 || code / 10 == 10 ? &style->bg
                                                        : NULL;
    if (code == 0)
        *style = (struct style){0};
    if (ink && code % 10 < 8)
        *ink = INK_INDEXED | (code % 10 + (code >= 90 ? 8 : 0));
    if (ink && (code == 39 || code == 49))
        *ink = 0;
    for (size_t i = 0; i < COUNT(attributes); i++) {
        if (code == attributes[i].on)
            style->flags |= attributes[i].flag;
        if (code == attributes[i].off)
            style->flags &= ~attributes[i].flag;
    }
}

/* A sequence with any fault changes nothing. */
static void apply_sgr(const char *text, const char *end, struct style *style)
{
    struct parameters list;
    struct style next = *style;
    if (!read_parameters(text, end, &list))
        return;
    for (size_t at = 0; at < list.count; at++) {
        unsigned code = list.values[at];
        size_t extra = 0;
        while (at + extra + 1 < list.count && list.joined[at + extra + 1])
            extra++;
        if (code == 38 || code == 48 || code == 58) {
            uint32_t underline = 0;
            uint32_t *ink = code == 38 ? &next.fg : code == 48 ? &next.bg : &underline;
            size_t used =
                read_color(list.values + at + 1, extra ? extra : list.count - at - 1, extra, ink);
            if (!used)
                return;
            extra = extra ? extra : used;
        } else {
            apply_code(code == 4 && extra && list.values[at + 1] == 0 ? 24 : code, &next);
        }
        at += extra;
    }
    *style = next;
}

/* `text` follows an ESC. Returns the end of the sequence, which never lies past its line. */
static const char *read_sequence(const char *text, const char *end, struct style *style)
{
    const char *at = text;
    if (at < end && *at && strchr("]P_^X", *at)) {
        while (at < end && *at != '\a' && *at != '\033')
            at++;
        return at;
    }
    bool control = at < end && *at == '[';
    for (at += control; at < end && *at >= ' ' && *at < (control ? '@' : '0');)
        at++;
    if (at == end || *at < ' ' || *at > '~')
        return at;
    if (control && *at == 'm')
        apply_sgr(text + 1, at, style);
    return at + 1;
}

/* Keeps frames and bullets recognisable where the locale lacks them. */
static uint32_t stand_in(uint32_t character)
{
    static const struct {
        uint32_t first, last;
        char ascii;
    } ranges[] = {
        {0xa0, 0xa0, ' '},     {0xb7, 0xb7, '-'},     {0x2010, 0x2015, '-'}, {0x2022, 0x2022, '*'},
        {0x2500, 0x2501, '-'}, {0x2502, 0x2503, '|'}, {0x2550, 0x2550, '='}, {0x2551, 0x2551, '|'},
        {0x2504, 0x257f, '+'}, {0x2580, 0x259f, '#'}, {0x25a0, 0x25ff, '*'}, {0x2800, 0x28ff, '*'},
    };
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (character >= ranges[i].first && character <= ranges[i].last)
            return (uint32_t)ranges[i].ascii;
    return '?';
}

static void parse_line(const char *text, const char *end, struct style *style, struct glyphs *line)
{
    while (text < end) {
        uint32_t character = '?';
        size_t size = text_decode(text, (size_t)(end - text), &character);
        text += size ? size : 1;
        if (character == '\033')
            text = read_sequence(text, end, style);
        if (character < ' ' || (character >= 0x7f && character < 0xa0) ||
            line->width >= PREVIEW_COLUMNS_MAX)
            continue;
        if (!glyphs_add(line, character, *style))
            glyphs_add(line, stand_in(character), *style);
    }
}

static bool is_blank(const struct glyphs *line)
{
    for (size_t i = 0; i < line->count; i++)
        if (line->items[i].chars[0] != L' ')
            return false;
    return true;
}

void preview_parse(struct preview *preview, const char *text, size_t len)
{
    struct style style = {0};
    size_t total = 1, number = 0;
    while (preview->count)
        glyphs_free(&preview->lines[--preview->count]);
    for (size_t i = 0; i + 1 < len; i++)
        total += text[i] == '\n';
    for (size_t at = 0; at < len; number++) {
        const char *end = memchr(text + at, '\n', len - at);
        size_t size = end ? (size_t)(end - text) - at : len - at;
        struct glyphs *line = &preview->lines[preview->count];
        parse_line(text + at, text + at + size, &style, line);
        if (total - number > PREVIEW_LINES_MAX || (preview->count == 0 && is_blank(line)))
            glyphs_free(line);
        else
            preview->count++;
        at += size + 1;
    }
    while (preview->count && is_blank(&preview->lines[preview->count - 1]))
        glyphs_free(&preview->lines[--preview->count]);
}

size_t preview_pick(const struct preview *preview, size_t height,
                    const struct glyphs *picked[PREVIEW_LINES_MAX])
{
    size_t count = 0, excess = preview->count > height ? preview->count - height : 0;
    for (size_t i = 0; i < preview->count; i++) {
        if (excess && i && is_blank(&preview->lines[i]) && is_blank(&preview->lines[i - 1]))
            excess--;
        else
            picked[count++] = &preview->lines[i];
    }
    for (size_t i = excess; i < count; i++)
        picked[i - excess] = picked[i];
    return count - excess;
}
