/* What runs as root when the helper is installed setuid. It reads no argument and no variable.
 *
 * Root creates a user namespace that maps only the caller, and is then given up for good. What
 * remains are capabilities inside that namespace. Because root owns the namespace, the caller's
 * other processes can neither join it nor trace anything in it. */
#include "helper.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Writes a file in a process's directory of /proc. The mapper exits soon, which closes the file. */
static bool put(int proc_dir, const char *file, const char *text)
{
    int fd = openat(proc_dir, file, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;

    size_t len = strlen(text);
    return write(fd, text, len) == (ssize_t)len;
}

/* The mapper: a child that stays outside the new namespace, since only such a process may map an
 * id other than that of the namespace's creator. It exits with 0 on success. */
static _Noreturn void map_caller(int proc_dir, int ready, uid_t uid, gid_t gid)
{
    char uid_map[40];
    char gid_map[40];
    snprintf(uid_map, sizeof(uid_map), "%u %u 1", uid, uid);
    snprintf(gid_map, sizeof(gid_map), "%u %u 1", gid, gid);

    /* Wait until the parent is in the new namespace. */
    char byte;
    if (read(ready, &byte, 1) != 1)
        _exit(1);

    if (!put(proc_dir, "setgroups", "deny"))
        _exit(1);
    if (!put(proc_dir, "uid_map", uid_map))
        _exit(1);
    if (!put(proc_dir, "gid_map", gid_map))
        _exit(1);
    _exit(0);
}

bool setuid_enter(void)
{
    uid_t uid, effective_uid, saved_uid;
    gid_t gid, effective_gid, saved_gid;
    if (getresuid(&uid, &effective_uid, &saved_uid) < 0)
        fail_errno("cannot read the user id");
    if (getresgid(&gid, &effective_gid, &saved_gid) < 0)
        fail_errno("cannot read the group id");

    bool is_setuid = uid != effective_uid;
    if (gid != effective_gid || (is_setuid && effective_uid != 0))
        fail("installed setgid, or setuid to a user other than root; install it again");
    if (!is_setuid)
        return false;

    /* Start the mapper. It gets a descriptor for this process and not a pid, which could come to
     * mean another process if the caller kills us. */
    int proc_dir = open("/proc/self", O_PATH | O_CLOEXEC);
    if (proc_dir < 0)
        fail_errno("cannot open /proc/self");

    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0)
        fail_errno("cannot create a pipe");

    pid_t mapper = fork();
    if (mapper < 0)
        fail_errno("cannot fork");
    if (mapper == 0) {
        close(ready[1]);
        map_caller(proc_dir, ready[0], uid, gid);
    }

    /* Enter the new namespace, and let the mapper write its id maps. */
    if (unshare(CLONE_NEWUSER) < 0)
        fail_errno("user namespaces are unavailable, even to root");
    if (write(ready[1], "", 1) < 0)
        fail_errno("cannot map the caller's ids");

    int status;
    if (waitpid(mapper, &status, 0) < 0)
        fail_errno("cannot map the caller's ids");
    if (status != 0)
        fail("cannot map the caller's ids");

    /* This is the last step that runs as root. */
    if (setresuid(uid, uid, uid) < 0)
        fail_errno("cannot give up root");

    /* The change of uid has reset this flag to whatever fs.suid_dumpable says. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        fail_errno("cannot forbid tracing");

    /* No option may name a descriptor that root has opened. */
    if (close(proc_dir) < 0)
        fail_errno("cannot close descriptors");
    if (close(ready[0]) < 0)
        fail_errno("cannot close descriptors");
    if (close(ready[1]) < 0)
        fail_errno("cannot close descriptors");
    return true;
}
