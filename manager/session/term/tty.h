/* Raw mode on the user's terminal, and the way back. */
#pragma once

#include <termios.h>

/* Stores the settings in `saved` first. Input that was typed ahead is kept. Sets errno. */
int tty_make_raw(int fd, struct termios *saved);

/* Also works from the background, and does not wait for a stalled terminal. */
void tty_restore(int fd, const struct termios *saved);
