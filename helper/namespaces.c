/* Creates the namespaces and sets up all of them but the mounts. */
#include "helper.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNAVAILABLE "user namespaces are unavailable (see box-helper(1) for how to allow them)"

static pid_t fork_into(unsigned namespaces, int *pidfd)
{
    unsigned long flags = namespaces | CLONE_PIDFD | SIGCHLD;
    return (pid_t)syscall(SYS_clone, flags, NULL, pidfd, NULL, NULL);
}

/* Like fork(), with the child in the new namespaces. */
pid_t namespaces_fork(struct request *request, int *pidfd)
{
    pid_t child = fork_into(request->namespaces, pidfd);
    /* These two errors say that the kernel has no user namespaces, or allows none. */
    if (child < 0 && request->try_userns && (errno == EINVAL || errno == ENOSPC)) {
        request->namespaces &= ~(unsigned)CLONE_NEWUSER;
        child = fork_into(request->namespaces, pidfd);
    }
    if (child >= 0)
        return child;
    int error = errno;
    if ((request->namespaces & CLONE_NEWUSER) && unshare(CLONE_NEWUSER) < 0)
        fail_errno(UNAVAILABLE);
    fail_with(error, "cannot create the namespaces");
}

static void write_setting(const char *path, const char *text, const char *meaning)
{
    int fd = MUST(open(path, O_WRONLY | O_CLOEXEC), "%s: %s", meaning, path);
    MUST(write(fd, text, strlen(text)), "%s: %s", meaning, path);
    close(fd);
}

/* AppArmor lets the namespace be created but withholds its capabilities, which shows here. */
static void map_ids(const struct request *request)
{
    char map[40];
    write_setting("/proc/self/setgroups", "deny", UNAVAILABLE);
    snprintf(map, sizeof map, "%u %u 1", request->uid, request->caller_uid);
    write_setting("/proc/self/uid_map", map, UNAVAILABLE);
    snprintf(map, sizeof map, "%u %u 1", request->gid, request->caller_gid);
    write_setting("/proc/self/gid_map", map, UNAVAILABLE);
}

/* Lets any IPv4 address and port be listened on. getaddrinfo wants one address that is not 127/8.
 */
static void make_all_local(int inet)
{
    struct ifreq alias = {.ifr_name = "lo:0", .ifr_addr = {AF_INET, "\0\0\306\22\0\1"}};
    struct {
        struct nlmsghdr head;
        struct rtmsg route;
        struct rtattr key;
        int device;
    } add = {{sizeof add, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE, 0, 0},
             {AF_INET, .rtm_table = RT_TABLE_LOCAL, RTPROT_STATIC, RT_SCOPE_HOST, RTN_LOCAL, 0},
             {RTA_LENGTH(sizeof(int)), RTA_OIF},
             1};
    int routes = MUST(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "--all-local");
    MUST(ioctl(inet, SIOCSIFADDR, &alias) | send(routes, &add, sizeof add, 0), "--all-local");
    close(routes);
    write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", "--all-local");
}

/* The kernel adds 127.0.0.1 and ::1 by itself. */
static void raise_loopback(bool all_local)
{
    struct ifreq device = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK};
    int fd = MUST(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot bring up loopback");
    MUST(ioctl(fd, SIOCSIFFLAGS, &device), "cannot bring up loopback");
    if (all_local)
        make_all_local(fd);
    close(fd);
}

/* The limit belongs to the current user namespace, and only a capability there can raise it. */
void namespaces_forbid_nesting(void)
{
    write_setting("/proc/sys/user/max_user_namespaces", "0", "cannot forbid user namespaces");
}

void namespaces_configure(const struct request *request)
{
    if (request->namespaces & CLONE_NEWUSER)
        map_ids(request);
    if (request->disable_userns && !request->setuid)
        namespaces_forbid_nesting();
    if (request->namespaces & CLONE_NEWNET)
        raise_loopback(request->all_local);
    if (request->hostname)
        MUST(sethostname(request->hostname, strlen(request->hostname)), "cannot set the host name");
}
