#include "project/hostruns/sentinel.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where the sentinel keeps its descriptors. */
enum {
    COMMAND_FD = 3,
    HELPER_FD,
    EXPOSURE_FD,
    FIRST_FREE_FD
};

static void wait_for_exit(int pidfd)
{
    struct pollfd event = {.fd = pidfd, .events = POLLIN};

    while (poll(&event, 1, -1) < 0 && errno == EINTR)
        continue;
}

/* Any other descriptor could keep the box's socket open, and so the box alive. Standard output and
 * error stay, so that a caller who reads them to their end has also waited for the check. */
static void keep_only(int command, int helper, int exposure)
{
    /* Move them out of the way first, since one may have the number that another is to get. */
    command = fcntl(command, F_DUPFD, FIRST_FREE_FD);
    helper = fcntl(helper, F_DUPFD, FIRST_FREE_FD);
    exposure = fcntl(exposure, F_DUPFD, FIRST_FREE_FD);
    if (command < 0 || helper < 0 || exposure < 0)
        _exit(1);

    dup2(command, COMMAND_FD);
    dup2(helper, HELPER_FD);
    dup2(exposure, EXPOSURE_FD);
    io_close_from(FIRST_FREE_FD);
    close(STDIN_FILENO);
}

static _Noreturn void run_sentinel(struct hostruns *hostruns, int command, int helper)
{
    /* A signal for the terminal or for the command's process group must not reach it. */
    setsid();
    prctl(PR_SET_NAME, "box-sentinel");

    keep_only(command, helper, hostruns->exposure_fd);
    hostruns->exposure_fd = EXPOSURE_FD;
    hostruns->state_dir = -1;
    hostruns->project_fd = -1;

    wait_for_exit(COMMAND_FD);
    wait_for_exit(HELPER_FD);
    hostruns_run_ended(hostruns);
    hostruns_unlock(hostruns);
    _exit(0);
}

void hostruns_sentinel_start(struct hostruns *hostruns, pid_t helper)
{
    if (hostruns->exposure_fd < 0)
        return;

    autoclose int command_pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    autoclose int helper_pidfd = (int)syscall(SYS_pidfd_open, helper, 0);
    if (command_pidfd < 0 || helper_pidfd < 0)
        return;

    pid_t child = fork();
    if (child == 0)
        run_sentinel(hostruns, command_pidfd, helper_pidfd);
    if (child > 0)
        hostruns->sentinel = child;
}
