/* Puts the user's terminal into raw mode, and restores it. */
#pragma once

#include <termios.h>

/* Stores the earlier settings in `saved`. Input that was typed ahead is kept. Returns -1 with errno
 * on failure. */
int tty_make_raw(int fd, struct termios *saved);

/* This also works from a background job, and does not wait for a stalled terminal. */
void tty_restore(int fd, const struct termios *saved);
