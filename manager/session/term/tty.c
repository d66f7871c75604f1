#include "session/term/tty.h"

#include <signal.h>
#include <stddef.h>

int tty_make_raw(int fd, struct termios *saved)
{
    struct termios found;
    /* A background job stops in tcdrain until it has the terminal. Before that, the settings are
     * those of the shell's line editor. */
    if (tcdrain(fd) < 0 || tcgetattr(fd, &found) < 0)
        return -1;
    struct termios raw = found;
    cfmakeraw(&raw);
    if (tcsetattr(fd, TCSANOW, &raw) < 0)
        return -1;
    *saved = found;
    return 0;
}

void tty_restore(int fd, const struct termios *saved)
{
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, &before);
    tcsetattr(fd, TCSANOW, saved);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
