/* The proxy parses what a box sends, and holds the keys. So it gives up all that it does not need:
 * it reads only what name look-ups and TLS need, writes no file, and starts no program. */
#include "programs/proxy/proxy.h"

#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

static const char *const system_folders[] = {"/etc",
                                             "/usr",
                                             "/lib",
                                             "/lib64",
                                             "/nix/store",
                                             "/var/lib/ca-certificates",
                                             "/run/systemd/resolve",
                                             "/run/resolvconf",
                                             "/run/NetworkManager",
                                             "/run/nscd",
                                             "/run/avahi-daemon",
                                             "/mnt/wsl"};

static const char *const calls[] = {
    "read", "readv", "pread64", "write", "writev", "splice", "pipe2", "close", "fcntl", "lseek",
    "poll", "ppoll", "fstat", "newfstatat", "stat", "statx", "access", "faccessat", "getdents64",
    "socket", "connect", "bind", "listen", "accept4", "shutdown", "getsockname", "getpeername",
    "getsockopt", "setsockopt", "sendto", "sendmsg", "sendmmsg", "recvfrom", "recvmsg",
    "epoll_create1", "epoll_ctl", "epoll_wait", "epoll_pwait", "mmap", "munmap", "mremap",
    "mprotect", "madvise", "brk", "futex", "set_robust_list", "rseq", "sched_getaffinity",
    "sched_yield", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack",
    "restart_syscall", "clock_gettime", "clock_nanosleep", "gettimeofday", "time", "getrandom",
    "getpid", "gettid", "getuid", "geteuid", "getgid", "getegid", "uname", "sysinfo", "exit",
    "exit_group",
    /* 32-bit machines */
    "mmap2", "fcntl64", "_llseek", "fstat64", "fstatat64", "futex_time64", "clock_gettime64",
    "ppoll_time64", "clock_nanosleep_time64", "send", "recv", "socketcall"};

static int allow_reading(int ruleset, const char *path, uint64_t more)
{
    autoclose int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return 0;
    return landlock_allow(
        ruleset, fd, LANDLOCK_READ_FILE | (S_ISDIR(info.st_mode) ? LANDLOCK_READ_DIR | more : 0));
}

static int limit_files(const struct strv *readable)
{
    int abi = landlock_abi();
    uint64_t sockets = abi >= LANDLOCK_ABI_SOCKETS ? LANDLOCK_RESOLVE_UNIX : 0;
    if (abi <= 0)
        return abi;
    autoclose int ruleset = landlock_ruleset(LANDLOCK_FIRST_RIGHTS | sockets,
                                             abi >= LANDLOCK_ABI_SCOPES ? LANDLOCK_SCOPES : 0);
    int result = ruleset < 0 ? -1 : allow_reading(ruleset, "/etc/resolv.conf", 0);
    for (size_t i = 0; i < COUNT(system_folders) && result == 0; i++)
        result = allow_reading(ruleset, system_folders[i], sockets);
    strv_each (path, readable)
        result = result < 0 ? -1 : allow_reading(ruleset, path, 0);
    return result < 0 ? -1 : landlock_enter(ruleset);
}

static int limit_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int flags = seccomp_arch_native() == SCMP_ARCH_S390X;
    int result = !filter ? -ENOMEM
                         : seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
                                            SCMP_A2(SCMP_CMP_MASKED_EQ,
                                                    O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
    if (result == 0)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                                  SCMP_CMP(flags, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
    if (result == 0)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1,
                                  SCMP_A1(SCMP_CMP_EQ, FIONREAD, 0));
    for (size_t i = 0; i < COUNT(calls) && result == 0; i++) {
        int number = seccomp_syscall_resolve_name(calls[i]);
        result = number < 0 ? 0 : seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    }
    result = result ? result : seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result ? -1 : 0;
}

int confine_proxy(const struct strv *readable, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || limit_files(readable) < 0 ||
        limit_calls() < 0)
        return fail_errno(err, "the proxy cannot confine itself");
    return 0;
}
