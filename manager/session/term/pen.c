#include "session/term/pen.h"

#include <string.h>

enum sgr_code {
    SGR_RESET = 0,
    SGR_BOLD = 1,
    SGR_FAINT = 2,
    SGR_ITALIC = 3,
    SGR_UNDERLINE = 4,
    SGR_BLINK = 5,
    SGR_RAPID_BLINK = 6,
    SGR_STRIKE = 9,
    SGR_DOUBLE_UNDERLINE = 21,
    SGR_NOT_BOLD_OR_FAINT = 22,
    SGR_NOT_ITALIC = 23,
    SGR_NOT_UNDERLINED = 24,
    SGR_NOT_BLINKING = 25,
    SGR_NOT_REVERSED = 27,
    SGR_NOT_HIDDEN = 28,
    SGR_NOT_STRUCK = 29,
    SGR_FOREGROUND = 30, /* the first of eight */
    SGR_EXTENDED_FOREGROUND = 38,
    SGR_DEFAULT_FOREGROUND = 39,
    SGR_BACKGROUND = 40, /* the first of eight */
    SGR_EXTENDED_BACKGROUND = 48,
    SGR_DEFAULT_BACKGROUND = 49,
    SGR_OVERLINE = 53,
    SGR_NOT_OVERLINED = 55,
    SGR_EXTENDED_UNDERLINE_COLOR = 58,
    SGR_DEFAULT_UNDERLINE_COLOR = 59,
    SGR_BRIGHT_FOREGROUND = 90,  /* the first of eight */
    SGR_BRIGHT_BACKGROUND = 100, /* the first of eight */
};

enum {
    SGR_NOT_OFFSET = 20, /* SGR 20+N clears what SGR N sets */
    OVERLINE_BIT = 0,
    FIRST_BRIGHT_COLOR = 8,
    COLOR_VALUE_MASK = 0xffffff,
};

enum underline_style {
    UNDERLINE_NONE = 0,
    UNDERLINE_SINGLE = 1,
    UNDERLINE_DOUBLE = 2,
    UNDERLINE_STYLE_MAX = 5,
};

/* What follows the code of an extended colour: `2;R;G;B` or `5;INDEX`. */
enum {
    MODEL_RGB = 2,
    MODEL_RGB_PARAMS = 4,
    MODEL_INDEXED = 5,
    MODEL_INDEXED_PARAMS = 2,
};

/* Reading */

/* How many of the parameters after `index` are joined to it by colons. */
static unsigned count_subparams(const struct token *sgr, unsigned index)
{
    unsigned next = index + 1;

    while (next < sgr->count && token_is_subparam(sgr, next))
        next++;
    return next - (index + 1);
}

static uint32_t byte_param(const struct token *sgr, unsigned index)
{
    return (uint8_t)token_param(sgr, index, 0);
}

static unsigned params_of_model(int model)
{
    if (model == MODEL_RGB)
        return MODEL_RGB_PARAMS;
    if (model == MODEL_INDEXED)
        return MODEL_INDEXED_PARAMS;
    return 1;
}

/* Reads the colour after the code at `index`. Returns how many parameters it takes. */
static unsigned read_extended_color(const struct token *sgr, unsigned index, uint32_t *color)
{
    int model = token_param(sgr, index + 1, 0);
    unsigned used = count_subparams(sgr, index);
    if (used == 0)
        used = params_of_model(model);

    if (index + used >= sgr->count)
        return used;

    unsigned value_at = index + 2;
    if (model == MODEL_INDEXED && used >= MODEL_INDEXED_PARAMS) {
        *color = COLOR_INDEXED | byte_param(sgr, value_at);
    } else if (model == MODEL_RGB && used >= MODEL_RGB_PARAMS) {
        /* The long form, `2:SPACE:R:G:B`, names a colour space first. */
        if (used > MODEL_RGB_PARAMS)
            value_at++;

        uint32_t red = byte_param(sgr, value_at);
        uint32_t green = byte_param(sgr, value_at + 1);
        uint32_t blue = byte_param(sgr, value_at + 2);
        *color = COLOR_RGB | red << 16 | green << 8 | blue;
    }
    return used;
}

/* Reads the style in `4:N`. Returns how many parameters follow the 4. */
static unsigned read_underline(const struct token *sgr, unsigned index, struct pen *pen)
{
    unsigned subparams = count_subparams(sgr, index);
    int style = UNDERLINE_SINGLE;

    if (subparams > 0)
        style = token_param(sgr, index + 1, UNDERLINE_NONE);
    if (style <= UNDERLINE_STYLE_MAX)
        pen->underline = (uint16_t)style;
    return subparams;
}

static uint32_t basic_color(int number)
{
    return COLOR_BASIC | (uint32_t)number;
}

/* Applies a code that takes no parameters. */
static void apply_simple_code(struct pen *pen, int code)
{
    switch (code) {
    case SGR_RESET:
        *pen = (struct pen){0};
        break;

    case SGR_BOLD ... SGR_ITALIC:
    case SGR_BLINK ... SGR_STRIKE:
        pen->attributes |= 1 << code;
        break;
    case SGR_NOT_BOLD_OR_FAINT:
        pen->attributes &= ~(1 << SGR_BOLD | 1 << SGR_FAINT);
        break;
    case SGR_NOT_BLINKING:
        pen->attributes &= ~(1 << SGR_BLINK | 1 << SGR_RAPID_BLINK);
        break;
    case SGR_NOT_ITALIC:
    case SGR_NOT_REVERSED:
    case SGR_NOT_HIDDEN:
    case SGR_NOT_STRUCK:
        pen->attributes &= ~(1 << (code - SGR_NOT_OFFSET));
        break;
    case SGR_OVERLINE:
        pen->attributes |= 1 << OVERLINE_BIT;
        break;
    case SGR_NOT_OVERLINED:
        pen->attributes &= ~(1 << OVERLINE_BIT);
        break;

    case SGR_DOUBLE_UNDERLINE:
        pen->underline = UNDERLINE_DOUBLE;
        break;
    case SGR_NOT_UNDERLINED:
        pen->underline = UNDERLINE_NONE;
        break;

    case SGR_FOREGROUND ... SGR_FOREGROUND + 7:
        pen->foreground = basic_color(code - SGR_FOREGROUND);
        break;
    case SGR_BACKGROUND ... SGR_BACKGROUND + 7:
        pen->background = basic_color(code - SGR_BACKGROUND);
        break;
    case SGR_BRIGHT_FOREGROUND ... SGR_BRIGHT_FOREGROUND + 7:
        pen->foreground = basic_color(FIRST_BRIGHT_COLOR + code - SGR_BRIGHT_FOREGROUND);
        break;
    case SGR_BRIGHT_BACKGROUND ... SGR_BRIGHT_BACKGROUND + 7:
        pen->background = basic_color(FIRST_BRIGHT_COLOR + code - SGR_BRIGHT_BACKGROUND);
        break;
    case SGR_DEFAULT_FOREGROUND:
        pen->foreground = 0;
        break;
    case SGR_DEFAULT_BACKGROUND:
        pen->background = 0;
        break;
    case SGR_DEFAULT_UNDERLINE_COLOR:
        pen->underline_color = 0;
        break;
    default:
        break;
    }
}

/* Applies the code at `index`. Returns how many of the following parameters belong to it. */
static unsigned apply_code(struct pen *pen, const struct token *sgr, unsigned index)
{
    int code = token_param(sgr, index, SGR_RESET);

    switch (code) {
    case SGR_EXTENDED_FOREGROUND:
        return read_extended_color(sgr, index, &pen->foreground);
    case SGR_EXTENDED_BACKGROUND:
        return read_extended_color(sgr, index, &pen->background);
    case SGR_EXTENDED_UNDERLINE_COLOR:
        return read_extended_color(sgr, index, &pen->underline_color);
    case SGR_UNDERLINE:
        return read_underline(sgr, index, pen);
    default:
        apply_simple_code(pen, code);
        return count_subparams(sgr, index);
    }
}

void pen_apply(struct pen *pen, const struct token *sgr)
{
    if (sgr->count == 0) {
        *pen = (struct pen){0};
        return;
    }

    unsigned index = 0;
    while (index < sgr->count)
        index += 1 + apply_code(pen, sgr, index);
}

bool pen_equal(const struct pen *a, const struct pen *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

bool pen_is_default(const struct pen *pen)
{
    return pen_equal(pen, &(struct pen){0});
}

/* Writing. Each function adds to an SGR sequence that still lacks its final `m`. Some terminals
 * take only 16 parameters, so a long colour ends that sequence and starts another. */

struct color_codes {
    unsigned basic;
    unsigned bright;
    unsigned extended;
};

static const struct color_codes foreground_codes = {
    .basic = SGR_FOREGROUND,
    .bright = SGR_BRIGHT_FOREGROUND,
    .extended = SGR_EXTENDED_FOREGROUND,
};
static const struct color_codes background_codes = {
    .basic = SGR_BACKGROUND,
    .bright = SGR_BRIGHT_BACKGROUND,
    .extended = SGR_EXTENDED_BACKGROUND,
};

static void write_color(uint32_t color, const struct color_codes *codes, struct buf *out)
{
    unsigned value = color & COLOR_VALUE_MASK;

    if (color == 0)
        return;

    if (color >= COLOR_RGB)
        buf_printf(out, "m\033[%u;2;%u;%u;%u", codes->extended, value >> 16, (value >> 8) & 0xff,
                   value & 0xff);
    else if (color >= COLOR_INDEXED)
        buf_printf(out, ";%u;5;%u", codes->extended, value);
    else if (value >= FIRST_BRIGHT_COLOR)
        buf_printf(out, ";%u", codes->bright + value - FIRST_BRIGHT_COLOR);
    else
        buf_printf(out, ";%u", codes->basic + value);
}

/* With colons, a terminal that lacks underline colours does not take the numbers for codes. */
static void write_underline_color(uint32_t color, struct buf *out)
{
    unsigned value = color & COLOR_VALUE_MASK;

    if (color >= COLOR_RGB)
        buf_printf(out, "m\033[58:2::%u:%u:%u", value >> 16, (value >> 8) & 0xff, value & 0xff);
    else if (color >= COLOR_INDEXED)
        buf_printf(out, "m\033[58:5:%u", value);
}

void pen_write(const struct pen *pen, struct buf *out)
{
    buf_add_text(out, "\033[0");

    if (pen->attributes & (1 << OVERLINE_BIT))
        buf_printf(out, ";%d", SGR_OVERLINE);
    for (int code = SGR_BOLD; code <= SGR_STRIKE; code++)
        if (pen->attributes & (1 << code))
            buf_printf(out, ";%d", code);

    if (pen->underline == UNDERLINE_SINGLE)
        buf_add_text(out, ";4");
    else if (pen->underline != UNDERLINE_NONE)
        buf_printf(out, ";4:%u", (unsigned)pen->underline);

    write_color(pen->foreground, &foreground_codes, out);
    write_color(pen->background, &background_codes, out);
    write_underline_color(pen->underline_color, out);
    buf_add_char(out, 'm');
}
