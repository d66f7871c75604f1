#include "session/term/query.h"

#include "base/text.h"
#include "session/term/codes.h"

#include <stdlib.h>
#include <string.h>

/* A VT220 with colours. */
#define DEVICE_ATTRIBUTES "\033[?62;22c"

enum {
    ANY_PARAM = -1,
    REPORT_CURSOR_POSITION = 6, /* CSI 6 n */
};

/* The parameters of `CSI N t` that ask for a size. Each reply starts with N - 10. */
enum {
    WINDOW_PIXELS = 14,
    SCREEN_PIXELS = 15,
    CELL_PIXELS = 16,
    WINDOW_CELLS = 18,
    SCREEN_CELLS = 19,
    SIZE_REPLY_OFFSET = 10,
};

/* For a terminal that has not told its size in pixels. */
enum {
    DEFAULT_CELL_HEIGHT = 16,
    DEFAULT_CELL_WIDTH = 8
};

enum mode_status {
    MODE_STATUS_UNKNOWN = 0,
    MODE_STATUS_SET = 1,
    MODE_STATUS_RESET = 2
};

struct csi_query {
    int id; /* as from token_id: the final byte, or SEQUENCE(leader, intermediate, final) */
    int first_param;
    const char *fixed_reply; /* NULL if answer_csi works it out, or if there is none */
};

/* The first match counts. */
static const struct csi_query csi_queries[] = {
    {'c', 0, DEVICE_ATTRIBUTES},
    {SEQUENCE('>', 0, 'c'), 0, "\033[>1;10;0c"},                    /* secondary attributes */
    {SEQUENCE('=', 0, 'c'), 0, "\033P!|00000000\033\\"},            /* the unit's id */
    {SEQUENCE('>', 0, 'q'), 0, "\033P>|box " BOX_VERSION "\033\\"}, /* name and version */
    {'n', 5, "\033[0n"},                                            /* status: OK */
    {'n', REPORT_CURSOR_POSITION, NULL},
    {SEQUENCE('?', 0, 'n'), 996, "\033[?997;1n"}, /* the colour scheme: dark */
    {SEQUENCE('?', 0, 'n'), ANY_PARAM, NULL},     /* other status reports */
    {SEQUENCE('?', 0, 'u'), ANY_PARAM, NULL},     /* kitty keyboard flags */
    {SEQUENCE('?', 0, 'm'), ANY_PARAM, NULL},     /* xterm's key modifier options */
    {SEQUENCE('?', 0, 'S'), ANY_PARAM, NULL},     /* graphics attributes */
    {SEQUENCE('?', '$', 'p'), ANY_PARAM, NULL},   /* a private mode */
    {SEQUENCE(0, '$', 'p'), ANY_PARAM, NULL},     /* an ANSI mode */
    {SEQUENCE(0, '$', 'w'), ANY_PARAM, NULL},     /* the cursor's state, or the tab stops */
    {SEQUENCE(0, '*', 'y'), ANY_PARAM, NULL},     /* the checksum of an area */
    {'x', ANY_PARAM, NULL},                       /* the serial line's parameters */
    {'t', 11, "\033[1t"},                         /* the window's state: open */
    {'t', 13, "\033[3;0;0t"},                     /* the window's position */
    {'t', WINDOW_PIXELS, NULL},
    {'t', SCREEN_PIXELS, NULL},
    {'t', CELL_PIXELS, NULL},
    {'t', WINDOW_CELLS, NULL},
    {'t', SCREEN_CELLS, NULL},
    {'t', 20, "\033]L\033\\"}, /* the icon's name: empty */
    {'t', 21, "\033]l\033\\"}, /* the title: empty */
};

/* The modes that any terminal that attaches later either has or can safely ignore. */
static const int known_modes[] = {
    MODE_CURSOR_KEYS,
    MODE_REVERSE_VIDEO,
    MODE_ORIGIN,
    MODE_AUTOWRAP,
    MODE_CURSOR_BLINK,
    MODE_SHOW_CURSOR,
    MODE_ALT_SCREEN,
    MODE_APPLICATION_KEYPAD,
    MODE_MOUSE_CLICKS,
    MODE_MOUSE_DRAGS,
    MODE_MOUSE_MOTION,
    MODE_FOCUS,
    MODE_MOUSE_SGR_FORMAT,
    MODE_ALT_SCREEN_CLEAR,
    MODE_ALT_SCREEN_SAVE_CURSOR,
    MODE_PASTE,
    MODE_SYNCHRONIZED,
};

/* Recognizing queries */

static const struct csi_query *find_csi_query(const struct token *token)
{
    int id = token_id(token);
    int param = token_param(token, 0, 0);

    /* SGR is the most common sequence, so spare it the search. */
    if (id == 'm')
        return NULL;

    for (size_t i = 0; i < COUNT(csi_queries); i++) {
        const struct csi_query *query = &csi_queries[i];

        if (query->id == id && (query->first_param == ANY_PARAM || query->first_param == param))
            return query;
    }
    return NULL;
}

static bool first_field_contains(const char *text, const char *wanted)
{
    return memmem(text, strcspn(text, ";"), wanted, strlen(wanted)) != NULL;
}

/* Whether the string holds a title, a URL or a message, in which a `?` asks nothing. A string
 * without a command counts as one too. */
static bool holds_free_text(int command)
{
    return command <= OSC_TITLE || command == OSC_WORKING_DIRECTORY || command == OSC_LINK ||
           command == OSC_NOTIFY || command == OSC_RXVT_EXTENSION;
}

static bool is_string_query(const struct token *token)
{
    const char *text = token->text;

    if (token->is_long)
        return false;

    /* A request for a setting, or for a terminfo capability. */
    if (token->final == INTRODUCER_DCS)
        return text_starts(text, "$q") || text_starts(text, "+q");

    /* The kitty graphics protocol. */
    if (token->final == INTRODUCER_APC)
        return text[0] == 'G' && first_field_contains(text, "a=q");

    if (token->command == OSC_KITTY_NOTIFY)
        return first_field_contains(text, "p=?");
    if (token->command == OSC_ITERM)
        return text_starts(text, "Report");
    if (holds_free_text(token->command))
        return false;

    /* Other commands ask with a `?` in place of a value. */
    return text[0] == '?' || strstr(text, ";?") || text_ends(text, "=?");
}

bool token_is_query(const struct token *token)
{
    switch (token->kind) {
    case TOKEN_CSI:
        return find_csi_query(token) != NULL;
    case TOKEN_ESC:
        return token_id(token) == 'Z'; /* an old way to ask for the device attributes */
    case TOKEN_STRING:
        return is_string_query(token);
    default:
        return false;
    }
}

bool query_is_cursor(const struct token *token)
{
    return token->kind == TOKEN_CSI && token->final == 'n' &&
           token_param(token, 0, 0) == REPORT_CURSOR_POSITION;
}

/* Answering a CSI */

static enum mode_status status_of(bool is_set)
{
    return is_set ? MODE_STATUS_SET : MODE_STATUS_RESET;
}

static enum mode_status ansi_mode_status(const struct modes *modes, int mode)
{
    if (mode == ANSI_MODE_INSERT)
        return status_of(modes->insert);
    if (mode == ANSI_MODE_NEWLINE)
        return status_of(modes->newline);
    return MODE_STATUS_UNKNOWN;
}

static enum mode_status private_mode_status(const struct modes *modes, int mode)
{
    for (size_t i = 0; i < COUNT(known_modes); i++)
        if (known_modes[i] == mode)
            return status_of(modes_private(modes, mode));
    return MODE_STATUS_UNKNOWN;
}

static void answer_size(int what, const struct winsize *size, struct buf *out)
{
    int rows = size->ws_row ? size->ws_row : 1;
    int columns = size->ws_col ? size->ws_col : 1;
    int height = size->ws_ypixel ? size->ws_ypixel : rows * DEFAULT_CELL_HEIGHT;
    int width = size->ws_xpixel ? size->ws_xpixel : columns * DEFAULT_CELL_WIDTH;
    int reply = what - SIZE_REPLY_OFFSET;

    if (what == WINDOW_PIXELS || what == SCREEN_PIXELS)
        buf_printf(out, "\033[%d;%d;%dt", reply, height, width);
    else if (what == CELL_PIXELS)
        buf_printf(out, "\033[%d;%d;%dt", reply, height / rows, width / columns);
    else if (what == WINDOW_CELLS || what == SCREEN_CELLS)
        buf_printf(out, "\033[%d;%d;%dt", reply, rows, columns);
}

static void answer_csi(const struct token *token, const struct modes *modes,
                       const struct winsize *size, struct buf *out)
{
    const struct csi_query *query = find_csi_query(token);
    if (!query)
        return;

    if (query->fixed_reply) {
        buf_add_text(out, query->fixed_reply);
        return;
    }

    int param = token_param(token, 0, 0);
    switch (query->id) {
    case SEQUENCE('?', 0, 'u'):
        buf_printf(out, "\033[?%uu", modes_kitty_flags(modes));
        break;
    case SEQUENCE('?', 0, 'm'):
        if (param == MODIFY_OTHER_KEYS)
            buf_printf(out, "\033[>4;%dm", modes->other_keys);
        break;
    case SEQUENCE('?', '$', 'p'):
        buf_printf(out, "\033[?%d;%d$y", param, (int)private_mode_status(modes, param));
        break;
    case SEQUENCE(0, '$', 'p'):
        buf_printf(out, "\033[%d;%d$y", param, (int)ansi_mode_status(modes, param));
        break;
    case 't':
        answer_size(param, size, out);
        break;
    default:
        break;
    }
}

/* Answering a string */

/* xterm's palette has 16 basic colours, a cube of 6 x 6 x 6 colours, and 24 greys. */
enum {
    BLACK = 0,
    LIGHT_GREY = 7,
    FIRST_CUBE_COLOR = 16,
    CUBE_SIDE = 6,
    FIRST_GREY = 232,
};

/* Returns 0xRRGGBB. The default is light text on black. */
static unsigned default_color(unsigned index)
{
    static const unsigned basic[] = {0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd,
                                     0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00,
                                     0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff};
    static const unsigned cube_levels[CUBE_SIDE] = {0, 0x5f, 0x87, 0xaf, 0xd7, 0xff};

    if (index == MODES_BACKGROUND)
        return basic[BLACK];
    if (index >= MODES_PALETTE)
        return basic[LIGHT_GREY];
    if (index < FIRST_CUBE_COLOR)
        return basic[index];

    if (index >= FIRST_GREY) {
        unsigned level = 8 + 10 * (index - FIRST_GREY);
        return level << 16 | level << 8 | level;
    }

    unsigned position = index - FIRST_CUBE_COLOR;
    unsigned red = cube_levels[position / (CUBE_SIDE * CUBE_SIDE)];
    unsigned green = cube_levels[position / CUBE_SIDE % CUBE_SIDE];
    unsigned blue = cube_levels[position % CUBE_SIDE];
    return red << 16 | green << 8 | blue;
}

/* A reply is typed into the program. So a colour that the program has set is repeated only if its
 * text cannot be anything but a colour. */
static bool is_plain_color(const char *text)
{
    return text[0] != '\0' && text[strspn(text, "#rgb:/0123456789abcdefABCDEF")] == '\0';
}

static void answer_color(const struct token *token, const struct modes *modes, unsigned index,
                         struct buf *out)
{
    if (index < MODES_PALETTE)
        buf_printf(out, "\033]%d;%u;", OSC_PALETTE, index);
    else
        buf_printf(out, "\033]%u;", OSC_FOREGROUND + index - MODES_FOREGROUND);

    if (is_plain_color(modes->colors[index])) {
        buf_add_text(out, modes->colors[index]);
    } else {
        /* Each channel has 16 bits here, which are its 8 bits twice. */
        unsigned rgb = default_color(index);
        unsigned red = rgb >> 16;
        unsigned green = (rgb >> 8) & 0xff;
        unsigned blue = rgb & 0xff;
        buf_printf(out, "rgb:%02x%02x/%02x%02x/%02x%02x", red, red, green, green, blue, blue);
    }

    /* End the reply in the same way as the query. */
    if (token->bytes[token->len - 1] == ASCII_BEL)
        buf_add_char(out, ASCII_BEL);
    else
        buf_add_text(out, "\033\\");
}

/* The text is "?", or "?;?..." to ask for the following colours too. */
static void answer_named_colors(const struct token *token, const struct modes *modes,
                                struct buf *out)
{
    unsigned index = MODES_FOREGROUND + (unsigned)(token->command - OSC_FOREGROUND);
    const char *text = token->text;

    while (*text == '?' && index < MODES_COLORS) {
        answer_color(token, modes, index, out);
        index++;

        text++;
        if (*text == ';')
            text++;
    }
}

/* The text is "INDEX;?;INDEX;?...". */
static void answer_palette(const struct token *token, const struct modes *modes, struct buf *out)
{
    const char *text = token->text;

    for (;;) {
        char *after_index;
        unsigned long index = strtoul(text, &after_index, 10);
        if (index >= MODES_PALETTE || !text_starts(after_index, ";?"))
            return;

        answer_color(token, modes, (unsigned)index, out);

        text = after_index + strlen(";?");
        if (*text == ';')
            text++;
    }
}

static void answer_string(const struct token *token, const struct modes *modes, struct buf *out)
{
    /* Say that the setting or the capability is unknown. */
    if (token->final == INTRODUCER_DCS) {
        buf_printf(out, "\033P0%cr\033\\", token->text[0]);
        return;
    }

    switch (token->command) {
    case OSC_FOREGROUND:
    case OSC_BACKGROUND:
    case OSC_CURSOR_COLOR:
        answer_named_colors(token, modes, out);
        break;
    case OSC_PALETTE:
        answer_palette(token, modes, out);
        break;
    case OSC_PROGRAM_STATUS: /* box supports this itself: its menu shows the status */
        buf_printf(out, "\033]%d;?\033\\", OSC_PROGRAM_STATUS);
        break;
    default:
        break;
    }
}

void query_answer(const struct token *token, const struct modes *modes, const struct winsize *size,
                  struct buf *out)
{
    if (token->kind == TOKEN_CSI)
        answer_csi(token, modes, size, out);
    else if (token->kind == TOKEN_ESC)
        buf_add_text(out, DEVICE_ATTRIBUTES);
    else
        answer_string(token, modes, out);
}
