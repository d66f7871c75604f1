#include "programs/screen/confine.h"

#include "base/mem.h"

#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static int add_rules(scmp_filter_ctx filter)
{
    static const int allowed[] = {
        SCMP_SYS(recvmsg), SCMP_SYS(sendmsg),    SCMP_SYS(poll),           SCMP_SYS(ppoll),
        SCMP_SYS(brk),     SCMP_SYS(munmap),     SCMP_SYS(mremap),         SCMP_SYS(madvise),
        SCMP_SYS(close),   SCMP_SYS(exit_group), SCMP_SYS(clock_gettime),  SCMP_SYS(ppoll_time64),
        SCMP_SYS(exit),    SCMP_SYS(getrandom),  SCMP_SYS(restart_syscall)};
    static const int mappings[] = {SCMP_SYS(mmap), SCMP_SYS(mmap2)};
    int result = 0;
    for (size_t i = 0; result == 0 && i < COUNT(allowed); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    for (size_t i = 0; result == 0 && i < COUNT(mappings); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, mappings[i], 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    return result;
}

int screen_confine(void)
{
    /* A core file would hold the user's screen. A parent that is gone already shows as the end of
     * input on the socket. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0}) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return -1;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        mem_exhausted();
    int result = add_rules(filter);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result == 0 ? 0 : -1;
}
