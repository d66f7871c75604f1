/* Follows a program's output to know its modes. modes_write.c turns them back into sequences. */
#include "session/term/modes.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHIFT_OUT = 0x0e,
    SHIFT_IN = 0x0f
};

/* A terminal reports the mouse in one way at a time, and resetting any of these ends it. */
static const int mouse_modes[] = {9, 1000, 1001, 1002, 1003};

bool modes_on_by_default(int mode)
{
    return mode == MODE_AUTOWRAP || mode == 8 || mode == 25;
}

bool modes_is_screen_switch(int mode)
{
    return mode == 47 || mode == 1047 || mode == 1049;
}

static int find_changed(const struct modes *modes, int mode)
{
    for (unsigned i = 0; i < modes->changed_count; i++)
        if (modes->changed[i] == mode)
            return (int)i;
    return -1;
}

bool modes_private(const struct modes *modes, int mode)
{
    if (modes_is_screen_switch(mode))
        return modes->alternate;
    return (find_changed(modes, mode) >= 0) != modes_on_by_default(mode);
}

unsigned modes_kitty_flags(const struct modes *modes)
{
    const struct kitty_stack *stack = &modes->kitty[modes->alternate != 0];
    return stack->flags[stack->depth];
}

const char *modes_title(const struct modes *modes)
{
    return modes->titles[modes->title_depth];
}

bool modes_report_events(const struct modes *modes)
{
    bool reports = (modes_kitty_flags(modes) & 2) || modes_private(modes, MODE_FOCUS);
    for (size_t i = 0; i < COUNT(mouse_modes); i++)
        reports = reports || modes_private(modes, mouse_modes[i]);
    return reports;
}

void modes_resized(struct modes *modes)
{
    modes->top = modes->bottom = modes->left = modes->right = 0;
}

static void forget(struct modes *modes, int mode)
{
    int at = find_changed(modes, mode);
    if (at >= 0)
        memmove(&modes->changed[at], &modes->changed[at + 1],
                (--modes->changed_count - (unsigned)at) * sizeof(modes->changed[0]));
}

static void save_style(struct modes *modes, bool save)
{
    struct style *slot = &modes->saved[modes->alternate != 0];
    if (save)
        *slot = modes->style;
    else
        modes->style = *slot;
}

static void switch_screen(struct modes *modes, int mode, bool on)
{
    if (on == (modes->alternate != 0))
        return;
    if (on && mode == 1049)
        save_style(modes, true);
    modes->alternate = on ? mode : 0;
    if (!on && mode == 1049)
        save_style(modes, false);
}

static void set_private(struct modes *modes, int mode, bool on)
{
    if (modes_is_screen_switch(mode)) {
        switch_screen(modes, mode, on);
        return;
    }
    if (mode == 1048)
        save_style(modes, on);
    /* VT52, 132 columns and the saved cursor are actions, which must not be repeated. */
    if (mode <= 0 || mode == 2 || mode == 3 || mode == 1048 || mode > UINT16_MAX)
        return;
    if (mode == MODE_SIDE_MARGINS && !on)
        modes->left = modes->right = 0;
    for (size_t i = 0; i < COUNT(mouse_modes); i++)
        for (size_t other = 0; mode == mouse_modes[i] && other < COUNT(mouse_modes); other++)
            forget(modes, mouse_modes[other]);
    forget(modes, mode);
    if (on != modes_on_by_default(mode) && modes->changed_count < MODES_PRIVATE_MAX)
        modes->changed[modes->changed_count++] = (uint16_t)mode;
}

static void track_mode_list(struct modes *modes, const struct token *token)
{
    for (unsigned i = 0; i < token->count; i++) {
        int mode = token->params[i];
        /* What a program saved, and restores with `r`, is what it found: the default. */
        bool on = token->final == 'r' ? modes_on_by_default(mode) : token->final == 'h';
        if (token->leader)
            set_private(modes, mode, on);
        else if (mode == 4)
            modes->insert = on;
        else if (mode == 20)
            modes->newline = on;
    }
}

static void track_kitty(struct kitty_stack *stack, const struct token *token)
{
    uint8_t flags = token_param(token, 0, 0) & 0x1f, *top = &stack->flags[stack->depth];
    if (token->leader == '=') {
        int how = token_param(token, 1, 1);
        *top = how == 2 ? *top | flags : how == 3 ? *top & ~flags : flags;
    } else if (token->leader == '>') {
        if (stack->depth == MODES_KITTY_DEPTH)
            memmove(stack->flags + 1, stack->flags + 2, --stack->depth);
        stack->flags[++stack->depth] = flags;
    } else if ((unsigned)token_param(token, 0, 1) > stack->depth) {
        *stack = (struct kitty_stack){0};
    } else {
        stack->depth -= (unsigned)token_param(token, 0, 1);
    }
}

static void track_title_stack(struct modes *modes, const struct token *token)
{
    if (token_param(token, 1, 0) == 1) /* the icon's name alone */
        return;
    if (token_param(token, 0, 0) == 22 && modes->title_depth < MODES_TITLE_DEPTH) {
        modes->title_depth++;
        memcpy(modes->titles[modes->title_depth], modes->titles[modes->title_depth - 1],
               MODES_TITLE_MAX);
    } else if (token_param(token, 0, 0) == 23 && modes->title_depth) {
        modes->title_depth--;
    }
}

static void track_margins(const struct token *token, int *first, int *last)
{
    int from = token_param(token, 0, 0), to = token_param(token, 1, 0);
    if (to && (to == 1 || to <= from))
        return;
    *first = from > 1 ? from : 0;
    *last = to;
}

static void soft_reset(struct modes *modes)
{
    static const int reset[] = {1, MODE_ORIGIN, MODE_AUTOWRAP, 25, 66, MODE_SIDE_MARGINS};
    for (size_t i = 0; i < COUNT(reset); i++)
        forget(modes, reset[i]);
    modes_resized(modes);
    modes->style = (struct style){0};
    modes->insert = modes->keypad = false;
}

static void track_csi(struct modes *modes, const struct token *token)
{
    switch (token_id(token)) {
    case 'm':
        pen_apply(&modes->style.pen, token);
        break;
    case 'h':
    case 'l':
    case SEQUENCE('?', 0, 'h'):
    case SEQUENCE('?', 0, 'l'):
    case SEQUENCE('?', 0, 'r'):
        track_mode_list(modes, token);
        break;
    case SEQUENCE('>', 0, 'u'):
    case SEQUENCE('<', 0, 'u'):
    case SEQUENCE('=', 0, 'u'):
        track_kitty(&modes->kitty[modes->alternate != 0], token);
        break;
    case SEQUENCE('>', 0, 'm'):
    case SEQUENCE('>', 0, 'n'):
        if (token_param(token, 0, 4) == 4)
            modes->other_keys = token_param(token, 1, 0);
        break;
    case SEQUENCE(0, ' ', 'q'):
        modes->cursor_shape = token_param(token, 0, 0);
        break;
    case SEQUENCE(0, '!', 'p'):
        soft_reset(modes);
        break;
    case 'r':
        track_margins(token, &modes->top, &modes->bottom);
        break;
    case 's':
        if (modes_private(modes, MODE_SIDE_MARGINS))
            track_margins(token, &modes->left, &modes->right);
        else
            save_style(modes, true);
        break;
    case 'u':
        save_style(modes, false);
        break;
    case 't':
        track_title_stack(modes, token);
        break;
    default:
        break;
    }
}

static void track_esc(struct modes *modes, const struct token *token)
{
    char final = token->final;
    if (token->intermediate == '(' || token->intermediate == ')')
        modes->style.charsets[token->intermediate == ')'] = (char)(final == 'B' ? 0 : final);
    else if (token->intermediate)
        return;
    else if (final == '=' || final == '>')
        modes->keypad = final == '=';
    else if (final == '7' || final == '8')
        save_style(modes, final == '7');
    else if (final == 'c') /* titles and colours outlast a full reset */
        memset(modes, 0, offsetof(struct modes, title_depth));
}

/* Keeps whole, printable characters only: the title is sent to terminals again. */
static void set_title(char *title, const char *text)
{
    size_t len = 0;
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        uint32_t c = 0;
        size = text_decode(text, left, &c);
        if (len + size >= MODES_TITLE_MAX)
            break;
        if (size == 0) {
            size = 1;
        } else if (c < 0x80 || c >= 0xa0) {
            memcpy(title + len, text, size);
            len += size;
        }
    }
    title[len] = '\0';
}

/* Stores the colour that `text` starts with, and returns what follows it. */
static const char *set_color(struct modes *modes, unsigned long index, const char *text)
{
    size_t len = strcspn(text, ";");
    if (index < MODES_COLORS && len < MODES_COLOR_MAX && !memchr(text, '?', len)) {
        memcpy(modes->colors[index], text, len);
        modes->colors[index][len] = '\0';
    }
    return text + len + (text[len] == ';');
}

/* OSC 4 lists indexes with colours; OSC 104 lists indexes alone, or none to reset all. */
static void track_palette(struct modes *modes, const char *text, bool reset)
{
    if (reset && !*text)
        memset(modes->colors, 0, MODES_PALETTE * sizeof(modes->colors[0]));
    while (*text >= '0' && *text <= '9') {
        char *rest;
        unsigned long index = strtoul(text, &rest, 10);
        text = rest + (*rest == ';');
        if (index >= MODES_PALETTE)
            return;
        if (reset)
            modes->colors[index][0] = '\0';
        else
            text = set_color(modes, index, text);
    }
}

static void track_osc(struct modes *modes, int command, const char *text)
{
    if (command == 0 || command == 2) {
        set_title(modes->titles[modes->title_depth], text);
    } else if (command == 4 || command == 104) {
        track_palette(modes, text, command == 104);
    } else if (command >= 10 && command <= 12) {
        for (unsigned index = MODES_PALETTE + (unsigned)command - 10; *text; index++)
            text = set_color(modes, index, text);
    } else if (command >= 110 && command <= 112) {
        set_color(modes, MODES_PALETTE + (unsigned)command - 110, "");
    } else if (command == 8) {
        const char *address = strchr(text, ';');
        modes->in_link = address && address[1];
    } else if (command == 9 && text_starts(text, "4;")) {
        modes->shows_progress = text[2] && text[2] != '0';
    }
}

/* Shifting matters only once G1 is set, which spares most text this search. */
static void track_shift(struct style *style, const struct token *token)
{
    if (!style->charsets[1] && !style->shifted)
        return;
    const char *out = memrchr(token->bytes, SHIFT_OUT, token->len);
    const char *in = memrchr(token->bytes, SHIFT_IN, token->len);
    if (in)
        style->shifted = style->charsets[1] && out && out > in;
    else if (out)
        style->shifted = true;
}

void modes_track(struct modes *modes, const struct token *token)
{
    if (token->kind == TOKEN_TEXT)
        track_shift(&modes->style, token);
    else if (token->kind == TOKEN_CSI)
        track_csi(modes, token);
    else if (token->kind == TOKEN_ESC)
        track_esc(modes, token);
    else if (token->kind == TOKEN_STRING)
        track_osc(modes, token->command, token->text);
}
