#include "programs/screen/confine.h"

#include "base/mem.h"

#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static const int allowed_syscalls[] = {
    SCMP_SYS(recvmsg), SCMP_SYS(sendmsg),    SCMP_SYS(poll),           SCMP_SYS(ppoll),
    SCMP_SYS(brk),     SCMP_SYS(munmap),     SCMP_SYS(mremap),         SCMP_SYS(madvise),
    SCMP_SYS(close),   SCMP_SYS(exit_group), SCMP_SYS(clock_gettime),  SCMP_SYS(ppoll_time64),
    SCMP_SYS(exit),    SCMP_SYS(getrandom),  SCMP_SYS(restart_syscall)};

/* These are allowed for memory that is not executable. */
static const int mapping_syscalls[] = {SCMP_SYS(mmap), SCMP_SYS(mmap2)};

/* Returns 0 or a negative errno, as libseccomp does. */
static int build_and_load_filter(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < COUNT(allowed_syscalls); i++) {
        int result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_syscalls[i], 0);
        if (result < 0)
            return result;
    }

    for (size_t i = 0; i < COUNT(mapping_syscalls); i++) {
        int result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, mapping_syscalls[i], 1,
                                      SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
        if (result < 0)
            return result;
    }

    return seccomp_load(filter);
}

int screen_confine(void)
{
    /* A core file would hold the user's screen. */
    struct rlimit no_core = {0};
    if (setrlimit(RLIMIT_CORE, &no_core) < 0)
        return -1;

    /* If the parent has died before this, that shows as the end of input on the socket. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return -1;

    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        mem_exhausted();

    int result = build_and_load_filter(filter);
    seccomp_release(filter);

    if (result < 0) {
        errno = -result;
        return -1;
    }
    return 0;
}
