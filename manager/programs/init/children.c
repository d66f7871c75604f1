#include "programs/init/children.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int children_open_signalfd(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int children_clear_signal(int fd)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof(info)) < 0)
        return -1;
    return 0;
}
