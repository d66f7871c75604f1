#include "session/term/tty.h"

#include <signal.h>
#include <stddef.h>

int tty_make_raw(int fd, struct termios *saved)
{
    /* A background job stops in tcdrain until it is in the foreground. Before that, the settings
     * would be those of the shell's line editor, which must not be saved. */
    if (tcdrain(fd) < 0)
        return -1;

    struct termios original;
    if (tcgetattr(fd, &original) < 0)
        return -1;

    struct termios raw = original;
    cfmakeraw(&raw);
    if (tcsetattr(fd, TCSANOW, &raw) < 0)
        return -1;

    *saved = original;
    return 0;
}

void tty_restore(int fd, const struct termios *saved)
{
    sigset_t ttou;
    sigemptyset(&ttou);
    sigaddset(&ttou, SIGTTOU);

    /* With SIGTTOU blocked, a background job may change the settings without being stopped. */
    sigset_t old_mask;
    sigprocmask(SIG_BLOCK, &ttou, &old_mask);
    tcsetattr(fd, TCSANOW, saved);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
}
