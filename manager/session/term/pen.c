#include "session/term/pen.h"

#include <string.h>

/* Bit N of the attributes is what SGR N sets and SGR 20+N clears. Overline takes the free bit 0. */
enum {
    OVERLINE = 1 << 0,
    BOLD = 1 << 1,
    RAPID_BLINK = 1 << 6,
};

/* How many parameters after `index` are joined to it by colons. */
static unsigned joined_after(const struct token *sgr, unsigned index)
{
    unsigned count = 0;
    while (index + count + 1 < sgr->count && (sgr->joined >> (index + count + 1) & 1))
        count++;
    return count;
}

static uint32_t channel(const struct token *sgr, unsigned index)
{
    return (uint32_t)token_param(sgr, index, 0) & 0xff;
}

/* Reads what follows a 38, 48 or 58, and returns how many parameters that takes. */
static unsigned read_color(const struct token *sgr, unsigned index, uint32_t *color)
{
    unsigned joined = joined_after(sgr, index);
    int model = token_param(sgr, index + 1, 0);
    unsigned used = joined ? joined : model == 2 ? 4 : model == 5 ? 2 : 1;
    unsigned red = index + (joined > 4 ? 3 : 2); /* the long form has a colour space first */
    if (index + used >= sgr->count)
        return used;
    if (model == 5 && used >= 2)
        *color = COLOR_INDEXED | channel(sgr, index + 2);
    else if (model == 2 && used >= 4)
        *color = COLOR_RGB | channel(sgr, red) << 16 | channel(sgr, red + 1) << 8 |
                 channel(sgr, red + 2);
    return used;
}

static void apply_code(struct pen *pen, int code)
{
    int tens = code / 10, unit = code % 10;
    if (code == 0) {
        *pen = (struct pen){0};
    } else if (tens == 3 || tens == 4 || ((tens == 9 || tens == 10) && unit < 8)) {
        uint32_t color = unit == 9 ? 0 : COLOR_BASIC | (uint32_t)(unit + (tens >= 9 ? 8 : 0));
        *(tens == 3 || tens == 9 ? &pen->foreground : &pen->background) = color;
    } else if (code == 21 || code == 24) {
        pen->underline = code == 21 ? 2 : 0;
    } else if (code == 59) {
        pen->underline_color = 0;
    } else if (tens == 0 || code == 53) {
        pen->attributes |= code == 53 ? OVERLINE : 1 << unit;
    } else if (tens == 2 && unit != 0 && unit != 6) {
        pen->attributes &= ~(1 << unit | (unit == 2 ? BOLD : unit == 5 ? RAPID_BLINK : 0));
    } else if (code == 55) {
        pen->attributes &= ~OVERLINE;
    }
}

void pen_apply(struct pen *pen, const struct token *sgr)
{
    for (unsigned i = 0; i == 0 || i < sgr->count; i++) {
        int code = token_param(sgr, i, 0);
        if (code == 38 || code == 48 || code == 58) {
            uint32_t *colors[] = {&pen->foreground, &pen->background, &pen->underline_color};
            i += read_color(sgr, i, colors[code / 10 - 3]);
            continue;
        }
        unsigned joined = joined_after(sgr, i);
        int style = joined ? token_param(sgr, i + 1, 0) : 1;
        if (code != 4)
            apply_code(pen, code);
        else if (style <= 5)
            pen->underline = (uint16_t)style;
        i += joined;
    }
}

bool pen_equal(const struct pen *a, const struct pen *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

bool pen_is_default(const struct pen *pen)
{
    return pen_equal(pen, &(struct pen){0});
}

/* `base` is 30, 40 or 50. Long colours get a sequence each: some terminals take 16 parameters. */
static void write_color(uint32_t color, unsigned base, struct buf *out)
{
    unsigned value = color & 0xffffff;
    if (color >= COLOR_RGB)
        buf_printf(out, base == 50 ? "m\033[%u:2::%u:%u:%u" : "m\033[%u;2;%u;%u;%u", base + 8,
                   value >> 16, value >> 8 & 0xff, value & 0xff);
    else if (color >= COLOR_INDEXED)
        buf_printf(out, base == 50 ? "m\033[%u:5:%u" : ";%u;5;%u", base + 8, value);
    else if (color)
        buf_printf(out, ";%u", value < 8 ? base + value : base + 52 + value);
}

void pen_write(const struct pen *pen, struct buf *out)
{
    buf_add_text(out, "\033[0");
    for (unsigned bit = 0; bit < 10; bit++)
        if (pen->attributes >> bit & 1)
            buf_printf(out, ";%u", bit ? bit : 53);
    if (pen->underline == 1)
        buf_add_text(out, ";4");
    else if (pen->underline)
        buf_printf(out, ";4:%u", (unsigned)pen->underline);
    write_color(pen->foreground, 30, out);
    write_color(pen->background, 40, out);
    write_color(pen->underline_color, 50, out);
    buf_add_char(out, 'm');
}
