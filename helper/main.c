/* box-helper turns arguments in the style of bubblewrap into namespaces and mounts, and runs a
 * command in them. It has no policy of its own. This file holds the order of the steps. */
#include "helper.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static struct caller identify_caller(bool is_setuid)
{
    struct caller caller = {.setuid = is_setuid};

    caller.uid = getuid();
    caller.gid = getgid();
    caller.cwd = get_current_dir_name();

    /* Going through "self" fails unless a procfs is really mounted there. */
    struct stat proc;
    if (stat("/proc/self/..", &proc) < 0)
        fail_errno("/proc must be mounted");

    /* Inside a user namespace, the machine's root can have any uid, but it still owns /proc. */
    bool owns_proc = !is_setuid && proc.st_uid == caller.uid;
    caller.is_root = caller.uid == 0 || owns_proc;
    return caller;
}

int main(int argc, char **argv)
{
    pid_t parent = getppid();

    /* While SIGCHLD is ignored, the kernel throws exit statuses away. */
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        fail_errno("cannot reset SIGCHLD");

    /* Give up root before reading any argument or variable. */
    bool is_setuid = setuid_enter();
    if (is_setuid) {
        namespaces_forbid_nesting();
        privileges_keep_for_setup();
    }

    /* No descriptor of ours is open yet, so an option can name only one of the caller's. A caller
     * can also leave out the program's name, and then argv[0] is the final NULL. */
    struct caller caller = identify_caller(is_setuid);
    char **arguments = argc > 0 ? argv + 1 : argv;
    struct request *request = options_parse(&caller, arguments);
    fd_reserve_standard();

    int parent_pidfd = -1;
    if (request->die_with_parent)
        parent_pidfd = monitor_watch_parent(parent);

    /* Split into the monitor, which stays outside, and the sandbox. */
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        fail_errno("cannot create a socket");

    int child_pidfd = -1;
    pid_t child = namespaces_fork(request, &child_pidfd);
    if (child > 0)
        return monitor_run(request, child, child_pidfd, channel[0], parent_pidfd);

    /* From here on, this is the sandbox. */
    if (close(channel[0]) < 0)
        fail_errno("cannot close a socket");
    monitor_join(request, channel[1]);

    namespaces_configure(request);
    root_build(request);
    privileges_drop();
    command_run(request, channel[1]);
}
