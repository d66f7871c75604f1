#include "session/term/modes.h"

#include "session/term/codes.h"
#include "session/term/modes_osc.h"

#include <string.h>

/* The kitty keyboard protocol. */
enum {
    KITTY_REPORT_EVENT_TYPES = 2, /* the flag that makes key releases reported */
    KITTY_ALL_FLAGS = 0x1f,

    /* The second parameter of `CSI = FLAGS ; HOW u`. */
    KITTY_REPLACE_FLAGS = 1,
    KITTY_ADD_FLAGS = 2,
    KITTY_REMOVE_FLAGS = 3,
};

/* The parameters of `CSI OPERATION ; WHICH t`. */
enum {
    WINDOW_PUSH_TITLE = 22,
    WINDOW_POP_TITLE = 23,
    WINDOW_ICON_NAME_ONLY = 1,
};

static const int mouse_modes[] = {MODE_MOUSE_X10, MODE_MOUSE_CLICKS, MODE_MOUSE_HIGHLIGHT,
                                  MODE_MOUSE_DRAGS, MODE_MOUSE_MOTION};

/* Looking modes up */

bool modes_on_by_default(int mode)
{
    return mode == MODE_AUTOWRAP || mode == MODE_AUTOREPEAT || mode == MODE_SHOW_CURSOR;
}

bool modes_is_screen_switch(int mode)
{
    return mode == MODE_ALT_SCREEN || mode == MODE_ALT_SCREEN_CLEAR ||
           mode == MODE_ALT_SCREEN_SAVE_CURSOR;
}

static bool is_mouse_mode(int mode)
{
    for (size_t i = 0; i < COUNT(mouse_modes); i++)
        if (mouse_modes[i] == mode)
            return true;
    return false;
}

static enum screen_index current_screen(const struct modes *modes)
{
    return modes->alternate ? ALTERNATE_SCREEN : PRIMARY_SCREEN;
}

/* Returns the mode's index in `changed`, or -1. */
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
        return modes->alternate != 0;
    if (find_changed(modes, mode) >= 0)
        return !modes_on_by_default(mode);
    return modes_on_by_default(mode);
}

unsigned modes_kitty_flags(const struct modes *modes)
{
    const struct kitty_stack *stack = &modes->kitty[current_screen(modes)];

    return stack->flags[stack->depth];
}

const char *modes_title(const struct modes *modes)
{
    return modes->titles[modes->title_depth];
}

bool modes_report_events(const struct modes *modes)
{
    if (modes_kitty_flags(modes) & KITTY_REPORT_EVENT_TYPES)
        return true;

    for (size_t i = 0; i < COUNT(mouse_modes); i++)
        if (modes_private(modes, mouse_modes[i]))
            return true;

    return modes_private(modes, MODE_FOCUS);
}

/* Changing modes */

static void reset_side_margins(struct modes *modes)
{
    modes->left = 0;
    modes->right = 0;
}

static void reset_margins(struct modes *modes)
{
    modes->top = 0;
    modes->bottom = 0;
    reset_side_margins(modes);
}

void modes_resized(struct modes *modes)
{
    reset_margins(modes);
}

static void reset_to_default(struct modes *modes, int mode)
{
    int index = find_changed(modes, mode);
    if (index < 0)
        return;

    modes->changed_count--;
    size_t following = modes->changed_count - (unsigned)index;
    memmove(&modes->changed[index], &modes->changed[index + 1],
            following * sizeof(modes->changed[0]));
}

static void save_style(struct modes *modes)
{
    modes->saved[current_screen(modes)] = modes->style;
}

static void restore_style(struct modes *modes)
{
    modes->style = modes->saved[current_screen(modes)];
}

static void switch_screen(struct modes *modes, int mode, bool to_alternate)
{
    if (to_alternate && !modes->alternate) {
        if (mode == MODE_ALT_SCREEN_SAVE_CURSOR)
            save_style(modes);
        modes->alternate = mode;
    } else if (!to_alternate && modes->alternate) {
        modes->alternate = 0;
        if (mode == MODE_ALT_SCREEN_SAVE_CURSOR)
            restore_style(modes);
    }
}

static void set_private_mode(struct modes *modes, int mode, bool on)
{
    if (mode <= 0 || mode > UINT16_MAX)
        return;

    if (modes_is_screen_switch(mode)) {
        switch_screen(modes, mode, on);
        return;
    }

    /* These three are actions, not states. They are not recorded, so as not to be repeated. */
    if (mode == MODE_VT52 || mode == MODE_132_COLUMNS)
        return;
    if (mode == MODE_SAVE_CURSOR) {
        if (on)
            save_style(modes);
        else
            restore_style(modes);
        return;
    }

    if (mode == MODE_SIDE_MARGINS && !on)
        reset_side_margins(modes);

    /* A terminal reports the mouse in one way at a time, and resetting any of the ways ends it. */
    if (is_mouse_mode(mode))
        for (size_t i = 0; i < COUNT(mouse_modes); i++)
            reset_to_default(modes, mouse_modes[i]);

    reset_to_default(modes, mode);
    if (on != modes_on_by_default(mode) && modes->changed_count < MODES_PRIVATE_MAX)
        modes->changed[modes->changed_count++] = (uint16_t)mode;
}

/* Tracking CSI sequences */

static void track_private_modes(struct modes *modes, const struct token *token)
{
    for (unsigned i = 0; i < token->count; i++) {
        int mode = token->params[i];

        /* `r` restores what the program saved at its start, which was the default. */
        if (token->final == 'r')
            set_private_mode(modes, mode, modes_on_by_default(mode));
        else
            set_private_mode(modes, mode, token->final == 'h');
    }
}

static void track_ansi_modes(struct modes *modes, const struct token *token)
{
    bool on = token->final == 'h';

    for (unsigned i = 0; i < token->count; i++) {
        if (token->params[i] == ANSI_MODE_INSERT)
            modes->insert = on;
        else if (token->params[i] == ANSI_MODE_NEWLINE)
            modes->newline = on;
    }
}

static void kitty_set(struct kitty_stack *stack, const struct token *token)
{
    uint8_t flags = token_param(token, 0, 0) & KITTY_ALL_FLAGS;
    int how = token_param(token, 1, KITTY_REPLACE_FLAGS);
    uint8_t *current = &stack->flags[stack->depth];

    if (how == KITTY_ADD_FLAGS)
        *current |= flags;
    else if (how == KITTY_REMOVE_FLAGS)
        *current &= ~flags;
    else
        *current = flags;
}

static void kitty_push(struct kitty_stack *stack, const struct token *token)
{
    /* A full stack loses the oldest entry that was pushed. */
    if (stack->depth == MODES_KITTY_DEPTH) {
        stack->depth--;
        memmove(stack->flags + 1, stack->flags + 2, stack->depth);
    }

    stack->depth++;
    stack->flags[stack->depth] = token_param(token, 0, 0) & KITTY_ALL_FLAGS;
}

static void kitty_pop(struct kitty_stack *stack, const struct token *token)
{
    unsigned count = (unsigned)token_param(token, 0, 1);

    if (count > stack->depth)
        *stack = (struct kitty_stack){0};
    else
        stack->depth -= count;
}

static void track_title_stack(struct modes *modes, const struct token *token)
{
    int operation = token_param(token, 0, 0);

    if (token_param(token, 1, 0) == WINDOW_ICON_NAME_ONLY)
        return;

    if (operation == WINDOW_PUSH_TITLE && modes->title_depth < MODES_TITLE_DEPTH) {
        unsigned depth = modes->title_depth++;
        memcpy(modes->titles[depth + 1], modes->titles[depth], MODES_TITLE_MAX);
    } else if (operation == WINDOW_POP_TITLE && modes->title_depth > 0) {
        modes->title_depth--;
    }
}

static void track_margins(const struct token *token, int *first, int *last)
{
    int new_first = token_param(token, 0, 0);
    int new_last = token_param(token, 1, 0);

    /* A terminal ignores margins that enclose less than two rows or columns. */
    if (new_last != 0 && (new_last == 1 || new_last <= new_first))
        return;

    *first = new_first > 1 ? new_first : 0;
    *last = new_last;
}

static void soft_reset(struct modes *modes)
{
    static const int affected[] = {MODE_CURSOR_KEYS,        MODE_ORIGIN,
                                   MODE_AUTOWRAP,           MODE_SHOW_CURSOR,
                                   MODE_APPLICATION_KEYPAD, MODE_SIDE_MARGINS};

    for (size_t i = 0; i < COUNT(affected); i++)
        reset_to_default(modes, affected[i]);

    reset_margins(modes);
    modes->style = (struct style){0};
    modes->insert = false;
    modes->keypad = false;
}

static void track_csi(struct modes *modes, const struct token *token)
{
    switch (token_id(token)) {
    case 'm':
        pen_apply(&modes->style.pen, token);
        break;
    case 'h':
    case 'l':
        track_ansi_modes(modes, token);
        break;
    case SEQUENCE('?', 0, 'h'):
    case SEQUENCE('?', 0, 'l'):
    case SEQUENCE('?', 0, 'r'):
        track_private_modes(modes, token);
        break;
    case SEQUENCE('=', 0, 'u'):
        kitty_set(&modes->kitty[current_screen(modes)], token);
        break;
    case SEQUENCE('>', 0, 'u'):
        kitty_push(&modes->kitty[current_screen(modes)], token);
        break;
    case SEQUENCE('<', 0, 'u'):
        kitty_pop(&modes->kitty[current_screen(modes)], token);
        break;
    case SEQUENCE('>', 0, 'm'):
    case SEQUENCE('>', 0, 'n'):
        if (token_param(token, 0, MODIFY_OTHER_KEYS) == MODIFY_OTHER_KEYS)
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
    case 's': /* this saves the cursor, unless side margins are enabled */
        if (modes_private(modes, MODE_SIDE_MARGINS))
            track_margins(token, &modes->left, &modes->right);
        else
            save_style(modes);
        break;
    case 'u':
        restore_style(modes);
        break;
    case 't':
        track_title_stack(modes, token);
        break;
    default:
        break;
    }
}

/* Tracking other tokens */

/* `final` names the character set, and B is ASCII. */
static void set_charset(struct style *style, int slot, char final)
{
    style->charsets[slot] = (char)(final == 'B' ? 0 : final);
}

static void track_esc(struct modes *modes, const struct token *token)
{
    if (token->intermediate == '(')
        set_charset(&modes->style, 0, token->final);
    if (token->intermediate == ')')
        set_charset(&modes->style, 1, token->final);

    switch (token_id(token)) {
    case '=':
        modes->keypad = true;
        break;
    case '>':
        modes->keypad = false;
        break;
    case '7':
        save_style(modes);
        break;
    case '8':
        restore_style(modes);
        break;
    case 'c': /* a full reset, which keeps the titles and the colours */
        memset(modes, 0, offsetof(struct modes, title_depth));
        break;
    default:
        break;
    }
}

/* Finds the last shift between the character sets in a run of text. */
static void track_shifts(struct style *style, const struct token *token)
{
    /* Shifting matters only once G1 is set, which spares most text this search. */
    if (!style->charsets[1] && !style->shifted)
        return;

    const char *last_out = memrchr(token->bytes, ASCII_SHIFT_OUT, token->len);
    const char *last_in = memrchr(token->bytes, ASCII_SHIFT_IN, token->len);

    /* If G1 is not set, the shifts after a shift in are ignored, as they would be in a later token.
     * That keeps the result the same however the text is split. */
    if (last_in)
        style->shifted = style->charsets[1] && last_out && last_out > last_in;
    else if (last_out)
        style->shifted = true;
}

void modes_track(struct modes *modes, const struct token *token)
{
    if (token->kind == TOKEN_TEXT)
        track_shifts(&modes->style, token);
    else if (token->kind == TOKEN_CSI)
        track_csi(modes, token);
    else if (token->kind == TOKEN_ESC)
        track_esc(modes, token);
    else if (token->kind == TOKEN_STRING)
        modes_track_osc(modes, token->command, token->text);
}
