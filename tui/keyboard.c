#include "tui/keyboard.h"

#include "base/text.h"

#include <string.h>

enum {
    UNFINISHED_MS = 3000,
    MOUSE_REPORT_BYTES = 3
};

/* What follows the ESC, in the dialects of xterm, rxvt, the Linux console and the VT220. */
static const struct {
    const char *sequence;
    uint32_t key;
} sequences[] = {
    {"[A", PRESS_UP},       {"OA", PRESS_UP},         {"[B", PRESS_DOWN}, {"OB", PRESS_DOWN},
    {"[5~", PRESS_PAGE_UP}, {"[6~", PRESS_PAGE_DOWN}, {"[H", PRESS_HOME}, {"OH", PRESS_HOME},
    {"[1~", PRESS_HOME},    {"[7~", PRESS_HOME},      {"[F", PRESS_END},  {"OF", PRESS_END},
    {"[4~", PRESS_END},     {"[8~", PRESS_END},       {"OP", PRESS_HELP}, {"[11~", PRESS_HELP},
    {"[[A", PRESS_HELP},    {"OM", PRESS_ENTER},
};

static uint32_t enter(struct keyboard *keyboard, enum keyboard_state state)
{
    keyboard->state = state;
    keyboard->len = 0;
    return PRESS_NONE;
}

/* What does not fit is dropped; no known sequence is that long. */
static void hold(struct keyboard *keyboard, unsigned char byte)
{
    if (keyboard->len < sizeof(keyboard->held) - 1)
        keyboard->held[keyboard->len++] = (char)byte;
    keyboard->held[keyboard->len] = '\0';
}

static uint32_t feed_text(struct keyboard *keyboard, unsigned char byte)
{
    uint32_t character = byte;
    if ((byte & 0xc0) != 0x80)
        keyboard->len = 0;
    hold(keyboard, byte);
    if (!text_decode(keyboard->held, keyboard->len, &character))
        return PRESS_NONE;
    keyboard->len = 0;
    if (character == '\n')
        return PRESS_ENTER;
    return character == CONTROL('H') && keyboard->control_h_erases ? PRESS_ERASE : character;
}

static uint32_t feed_escape(struct keyboard *keyboard, unsigned char byte)
{
    if (byte == '[' || byte == 'O') {
        enter(keyboard, KEYBOARD_SEQUENCE);
        hold(keyboard, byte);
        return PRESS_NONE;
    }
    /* Anything else but the start of a string is a key with Alt. */
    return enter(keyboard, byte && strchr("]P_^X", byte) ? KEYBOARD_STRING : KEYBOARD_TEXT);
}

static uint32_t feed_sequence(struct keyboard *keyboard, unsigned char byte)
{
    hold(keyboard, byte);
    const char *held = keyboard->held;
    bool rxvt_shift = byte == '$' && keyboard->len <= 4 && held[1] != '?';
    if ((byte >= ' ' && byte < '@' && !rxvt_shift) || text_is(held, "[["))
        return PRESS_NONE;
    enter(keyboard, text_is(held, "[M") ? KEYBOARD_SKIP : KEYBOARD_TEXT);
    if (text_is(held, "[200~") || text_is(held, "[201~"))
        keyboard->pasting = held[3] == '0';
    for (size_t i = 0; i < COUNT(sequences); i++)
        if (text_is(held, sequences[i].sequence))
            return sequences[i].key;
    return PRESS_NONE;
}

static uint32_t feed(struct keyboard *keyboard, unsigned char byte)
{
    /* An ESC always starts afresh, so that nothing can swallow the end of a paste. Two of them
     * may yet be Alt and an arrow; with a third, the key is being pressed again and again. */
    if (byte == PRESS_ESCAPE) {
        bool third = keyboard->state == KEYBOARD_TWO_ESCAPES;
        enter(keyboard,
              keyboard->state == KEYBOARD_ESCAPE ? KEYBOARD_TWO_ESCAPES : KEYBOARD_ESCAPE);
        return third ? PRESS_ESCAPE : PRESS_NONE;
    }
    switch (keyboard->state) {
    case KEYBOARD_ESCAPE:
    case KEYBOARD_TWO_ESCAPES:
        return feed_escape(keyboard, byte);
    case KEYBOARD_SEQUENCE:
        return feed_sequence(keyboard, byte);
    case KEYBOARD_STRING:
        return byte == '\a' ? enter(keyboard, KEYBOARD_TEXT) : PRESS_NONE;
    case KEYBOARD_SKIP:
        return ++keyboard->len == MOUSE_REPORT_BYTES ? enter(keyboard, KEYBOARD_TEXT) : PRESS_NONE;
    default:
        return feed_text(keyboard, byte);
    }
}

uint32_t keyboard_feed(struct keyboard *keyboard, unsigned char byte)
{
    uint32_t key = feed(keyboard, byte);
    if (!keyboard->pasting)
        return key;
    return keyboard_character(key) ? key | PRESS_PASTED : PRESS_NONE;
}

static bool awaits_escape(const struct keyboard *keyboard)
{
    return !keyboard->pasting &&
           (keyboard->state == KEYBOARD_ESCAPE || keyboard->state == KEYBOARD_TWO_ESCAPES);
}

int keyboard_patience_ms(const struct keyboard *keyboard)
{
    if (awaits_escape(keyboard))
        return keyboard->escape_ms;
    return keyboard->state != KEYBOARD_TEXT || keyboard->pasting ? UNFINISHED_MS : -1;
}

uint32_t keyboard_expire(struct keyboard *keyboard)
{
    uint32_t key = awaits_escape(keyboard) ? PRESS_ESCAPE : PRESS_NONE;
    enter(keyboard, KEYBOARD_TEXT);
    keyboard->pasting = false;
    return key;
}

uint32_t keyboard_character(uint32_t key)
{
    key &= ~(uint32_t)PRESS_PASTED;
    return (key >= ' ' && key < 0x7f) || (key >= 0xa0 && key < PRESS_UP) ? key : 0;
}

long keyboard_motion(uint32_t key, long page)
{
    const struct {
        uint32_t key;
        long rows;
    } motions[] = {{PRESS_UP, -1},
                   {CONTROL('P'), -1},
                   {PRESS_DOWN, 1},
                   {CONTROL('N'), 1},
                   {PRESS_PAGE_UP, -page},
                   {PRESS_PAGE_DOWN, page},
                   {PRESS_HOME, -INT32_MAX / 2},
                   {PRESS_END, INT32_MAX / 2}};
    for (size_t i = 0; i < COUNT(motions); i++)
        if (motions[i].key == key)
            return motions[i].rows;
    return 0;
}
