/* The process that stays outside: it ties the sandbox's life to the caller's and passes on the
 * exit status. A socket pair, the channel, joins it to the sandbox. Inward goes the sandbox's
 * pid, if --json-status-fd needs it; outward one int, an exit code or REPORT_FAILED. */
#include "helper.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A pidfd for the parent. PR_SET_PDEATHSIG would fire when just the thread that started us ends,
 * so it serves only for a parent in an outer PID namespace, which has no pid here (then -1). */
int monitor_watch_parent(pid_t parent)
{
    int pidfd = -1;
    if (parent == 0)
        MUST(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "cannot watch the parent");
    else
        pidfd = MUST(syscall(SYS_pidfd_open, parent, 0), "cannot watch the parent");
    if (getppid() != parent)
        fail("the parent has exited");
    return pidfd;
}

static void announce(const struct request *request, int channel)
{
    static const struct {
        unsigned flag;
        const char *name;
    } kinds[] = {{CLONE_NEWCGROUP, "cgroup"}, {CLONE_NEWIPC, "ipc"}, {CLONE_NEWNS, "mnt"},
                 {CLONE_NEWNET, "net"},       {CLONE_NEWPID, "pid"}, {CLONE_NEWUTS, "uts"}};
    pid_t pid;
    if (read(channel, &pid, sizeof pid) != sizeof pid)
        fail("the monitor has exited");
    char line[512], path[32];
    int used = snprintf(line, sizeof line, "{ \"child-pid\": %d", pid);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (!(request->namespaces & kinds[i].flag))
            continue;
        struct stat about;
        snprintf(path, sizeof path, "/proc/self/ns/%s", kinds[i].name);
        MUST(stat(path, &about), "cannot examine %s", path);
        used += snprintf(line + used, sizeof line - (size_t)used, ", \"%s-namespace\": %llu",
                         kinds[i].name, (unsigned long long)about.st_ino);
    }
    MUST(dprintf(request->status_fd, "%s }\n", line), "cannot write to --json-status-fd");
    close(request->status_fd);
}

/* The sandbox's side of the channel. */
void monitor_join(const struct request *request, int channel)
{
    fail_channel = channel;
    if (request->die_with_parent) {
        /* The monitor has one thread; the channel shows whether it ended before this call. */
        MUST(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "cannot watch the monitor");
        if (MUST(poll(&(struct pollfd){.fd = channel}, 1, 0), "cannot watch the monitor"))
            fail("the monitor has exited");
    }
    if (request->status_fd >= 0)
        announce(request, channel);
}

static int wait_for(pid_t child)
{
    int status;
    MUST(waitpid(child, &status, 0), "cannot wait for the sandbox");
    return EXIT_CODE(status);
}

/* The command's exit code, or REPORT_FAILED. */
static int wait_for_report(pid_t child, int pidfd, int channel, int parent)
{
    struct pollfd events[] = {{channel, POLLIN, 0}, {pidfd, POLLIN, 0}, {parent, POLLIN, 0}};
    for (;;) {
        MUST(TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)), "cannot wait for the sandbox");
        if (events[0].revents) {
            int report;
            if (read(channel, &report, sizeof report) == sizeof report) {
                if (report == REPORT_FAILED)
                    wait_for(child);
                return report;
            }
            events[0].fd = -1; /* closed by exec */
        } else if (events[1].revents) {
            return wait_for(child);
        } else {
            MUST(kill(child, SIGKILL), "cannot end the sandbox");
            return wait_for(child);
        }
    }
}

int monitor_run(const struct request *request, pid_t child, int pidfd, int channel, int parent)
{
    int keep[] = {pidfd, channel, parent, request->status_fd};
    fd_close_others(keep, COUNT(keep));
    if (request->setuid)
        privileges_drop();
    if (request->status_fd >= 0)
        MUST(send(channel, &child, sizeof child, MSG_NOSIGNAL), "cannot reach the sandbox");
    int code = wait_for_report(child, pidfd, channel, parent);
    if (code == REPORT_FAILED)
        return 1;
    signal(SIGPIPE, SIG_IGN); /* a reader that has left must not change the exit status */
    if (request->status_fd >= 0)
        dprintf(request->status_fd, "{ \"exit-code\": %d }\n", code);
    return code;
}
