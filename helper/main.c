/* box-helper: turns bubblewrap-style arguments into namespaces and mounts, and runs a command in
 * them. This file holds the order of the steps. */
#include "helper.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void describe_caller(struct request *request)
{
    request->uid = request->caller_uid = getuid();
    request->gid = request->caller_gid = getgid();
    request->caller_cwd = get_current_dir_name();
    /* Inside a user namespace the machine's root can have any uid, but it still owns /proc. */
    struct stat proc;
    MUST(stat("/proc/self/..", &proc), "/proc must be mounted");
    request->caller_root =
        request->caller_uid == 0 || (!request->setuid && proc.st_uid == request->caller_uid);
}

int main(int argc, char **argv)
{
    static struct request request;
    pid_t caller = getppid();
    /* While SIGCHLD is ignored, the kernel throws exit statuses away. */
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        fail_errno("cannot reset SIGCHLD");
    request.setuid = setuid_enter();
    if (request.setuid) {
        namespaces_forbid_nesting();
        privileges_keep_for_setup();
    }

    /* No descriptor of ours is open yet, so an option can name only one of the caller's. */
    describe_caller(&request);
    options_parse(&request, argc > 0 ? argv + 1 : argv);
    fd_reserve_standard();

    int parent = request.die_with_parent ? monitor_watch_parent(caller) : -1;
    int channel[2], pidfd = -1;
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel), "cannot create a socket");
    pid_t child = namespaces_fork(&request, &pidfd);
    if (child > 0)
        return monitor_run(&request, child, pidfd, channel[0], parent);

    MUST(close(channel[0]), "cannot close a socket");
    monitor_join(&request, channel[1]);
    namespaces_configure(&request);
    root_build(&request);
    privileges_drop();
    command_run(&request, channel[1]);
}
