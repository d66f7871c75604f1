/* All that runs as root when the helper is installed setuid; it reads no argument and no variable.
 *
 * Root creates a user namespace that maps only the caller, and is then given up for good. What
 * remains are capabilities inside that namespace. Because root owns it, the caller's other
 * processes can neither join it nor trace anything in it. */
#include "helper.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool put(int process, const char *file, const char *text)
{
    int fd = openat(process, file, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

/* Only a process that stays outside the namespace may map an id other than its creator's. */
static _Noreturn void map_caller(int process, int ready, uid_t uid, gid_t gid)
{
    char byte, uid_map[40], gid_map[40];
    snprintf(uid_map, sizeof uid_map, "%u %u 1", uid, uid);
    snprintf(gid_map, sizeof gid_map, "%u %u 1", gid, gid);
    bool mapped = read(ready, &byte, 1) == 1 && put(process, "setgroups", "deny") &&
                  put(process, "uid_map", uid_map) && put(process, "gid_map", gid_map);
    _exit(!mapped);
}

/* Returns false, having done nothing, unless the program was started setuid. */
bool setuid_enter(void)
{
    uid_t uid, effective_uid, saved_uid;
    gid_t gid, effective_gid, saved_gid;
    MUST(getresuid(&uid, &effective_uid, &saved_uid), "cannot read the user id");
    MUST(getresgid(&gid, &effective_gid, &saved_gid), "cannot read the group id");
    if (gid != effective_gid || (uid != effective_uid && effective_uid != 0))
        fail("installed setgid, or setuid to a user other than root; install it again");
    if (uid == effective_uid)
        return false;

    /* A descriptor, unlike a pid, cannot come to mean another process if the caller kills us. */
    int process = MUST(open("/proc/self", O_PATH | O_CLOEXEC), "cannot open /proc/self");
    int ready[2], status;
    MUST(pipe2(ready, O_CLOEXEC), "cannot create a pipe");
    pid_t mapper = MUST(fork(), "cannot fork");
    if (mapper == 0) {
        close(ready[1]);
        map_caller(process, ready[0], uid, gid);
    }
    MUST(unshare(CLONE_NEWUSER), "user namespaces are unavailable, even to root");
    MUST(write(ready[1], "", 1), "cannot map the caller's ids");
    MUST(waitpid(mapper, &status, 0), "cannot map the caller's ids");
    if (status != 0)
        fail("cannot map the caller's ids");
    MUST(setresuid(uid, uid, uid), "cannot give up root");

    /* A change of uid resets this flag to whatever fs.suid_dumpable says. */
    MUST(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "cannot forbid tracing");
    MUST(close(process) | close(ready[0]) | close(ready[1]), "cannot close descriptors");
    return true;
}
