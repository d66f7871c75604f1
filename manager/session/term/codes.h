/* Names for the bytes and numbers in a terminal's escape sequences.
 *
 * The abbreviations here and in the rest of this folder are those of xterm's "Control Sequences":
 *   CSI  `ESC [`, which starts a sequence with numeric parameters
 *   SGR  the CSI that ends in `m`, and sets colours and attributes
 *   EL   the CSI that ends in `K`, and erases part of a line
 *   OSC  `ESC ]`, which starts a string with a command number
 *   DCS  `ESC P`, and APC, `ESC _`, which start other strings
 *   ST   `ESC \`, which ends a string */
#pragma once

#include <stdbool.h>

enum {
    ASCII_BEL = 0x07,
    ASCII_SHIFT_OUT = 0x0e, /* switches to the character set G1 */
    ASCII_SHIFT_IN = 0x0f,  /* switches back to G0 */
    ASCII_CAN = 0x18,       /* this and SUB cancel a sequence */
    ASCII_SUB = 0x1a,
    ASCII_ESC = 0x1b,
    ASCII_DEL = 0x7f,
};

/* The byte after ESC. */
enum {
    INTRODUCER_CSI = '[',
    INTRODUCER_OSC = ']',
    INTRODUCER_DCS = 'P',
    INTRODUCER_APC = '_',
};

enum osc_command {
    OSC_ICON_AND_TITLE = 0,
    OSC_TITLE = 2,
    OSC_PALETTE = 4,
    OSC_WORKING_DIRECTORY = 7,
    OSC_LINK = 8,
    OSC_NOTIFY = 9, /* also ConEmu's commands, such as "9;4" for a progress bar */
    OSC_FOREGROUND = 10,
    OSC_BACKGROUND = 11,
    OSC_CURSOR_COLOR = 12,
    OSC_CLIPBOARD = 52,
    OSC_KITTY_NOTIFY = 99,
    OSC_RESET_PALETTE = 104,
    OSC_RESET_FOREGROUND = 110,
    OSC_RESET_BACKGROUND = 111,
    OSC_RESET_CURSOR_COLOR = 112,
    OSC_RXVT_EXTENSION = 777,
    OSC_ITERM = 1337,
    OSC_KITTY_CLIPBOARD = 5522,
    OSC_PROGRAM_STATUS = 7501,
};

/* The modes of `CSI N h` and `CSI N l`. The private ones, with a `?`, are in modes.h. */
enum ansi_mode {
    ANSI_MODE_INSERT = 4,
    ANSI_MODE_NEWLINE = 20,
};

enum {
    /* The first parameter of `CSI > N m` that selects xterm's modifyOtherKeys. */
    MODIFY_OTHER_KEYS = 4,
    /* Unicode's second range of control characters, C1, lies between ASCII and this. */
    FIRST_AFTER_C1 = 0xa0,
};

static inline bool utf8_is_continuation(unsigned char byte)
{
    return (byte & 0xc0) == 0x80;
}
