/* Gives up capabilities. */
#include "helper.h"

#include <sys/capability.h>
#include <sys/prctl.h>

static void keep_only(const cap_value_t *values, int count)
{
    cap_t caps = cap_init();
    if (!caps || (count && (cap_set_flag(caps, CAP_PERMITTED, count, values, CAP_SET) ||
                            cap_set_flag(caps, CAP_EFFECTIVE, count, values, CAP_SET))))
        fail("out of memory");
    MUST(cap_set_proc(caps), "cannot drop capabilities");
    cap_free(caps);
}

/* None of these overrides a file's permissions, so paths open with the caller's rights alone. */
void privileges_keep_for_setup(void)
{
    static const cap_value_t needed[] = {CAP_SYS_ADMIN, CAP_SYS_CHROOT, CAP_NET_ADMIN, CAP_SETPCAP};
    keep_only(needed, COUNT(needed));
}

/* Leaves no capability, and no way for exec to bring one back, not even to uid 0. */
void privileges_drop(void)
{
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot set no_new_privs");
    unsigned long cap = 0;
    while (prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) == 0)
        cap++;
    /* EINVAL marks the end of the kernel's list, which is at least this long since Linux 5.9. */
    if (errno != EINVAL || cap <= CAP_CHECKPOINT_RESTORE)
        fail_errno("cannot empty the capability bounding set");
    keep_only(NULL, 0);
}
