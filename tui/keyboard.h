/* Turns the terminal's bytes into keys, one byte at a time.
 *
 * curses would hand over the rest of an unknown or slow sequence as typed text, and a pasted line
 * end as Enter. Here a sequence is one key or nothing, and a paste is only ever text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTROL(letter) ((letter) - '@')

/* A key is a character, a CONTROL code, or one of these. */
enum {
    PRESS_NONE = 0,
    PRESS_TAB = '\t',
    PRESS_ENTER = '\r',
    PRESS_ESCAPE = 0x1b,
    PRESS_ERASE = 0x7f,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_HELP,
    PRESS_PASTED = 0x200000, /* added to a character that was not typed */
};

enum keyboard_state {
    KEYBOARD_TEXT,
    KEYBOARD_ESCAPE,
    KEYBOARD_TWO_ESCAPES,
    KEYBOARD_SEQUENCE,
    KEYBOARD_STRING,
    KEYBOARD_SKIP,
};

struct keyboard {
    bool control_h_erases; /* the terminal's Backspace sends it */
    int escape_ms;         /* how long a lone ESC may still become a sequence */
    bool pasting;
    enum keyboard_state state;
    char held[16]; /* the start of a sequence or character */
    size_t len;
};

uint32_t keyboard_feed(struct keyboard *keyboard, unsigned char byte);

/* After how long a silence keyboard_expire is due, or -1 if nothing is unfinished. */
int keyboard_patience_ms(const struct keyboard *keyboard);
uint32_t keyboard_expire(struct keyboard *keyboard);

/* The character that a key types or pastes, or 0. */
uint32_t keyboard_character(uint32_t key);

/* How many rows a key moves by, or 0. */
long keyboard_motion(uint32_t key, long page);
