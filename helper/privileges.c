/* Gives up capabilities. */
#include "helper.h"

#include <sys/capability.h>
#include <sys/prctl.h>

/* Makes these the only permitted and effective capabilities, and leaves none inheritable. */
static void keep_only(const cap_value_t *kept, int count)
{
    cap_t caps = cap_init();
    if (!caps)
        fail("out of memory");

    if (count > 0) {
        if (cap_set_flag(caps, CAP_PERMITTED, count, kept, CAP_SET) != 0)
            fail("out of memory");
        if (cap_set_flag(caps, CAP_EFFECTIVE, count, kept, CAP_SET) != 0)
            fail("out of memory");
    }

    if (cap_set_proc(caps) < 0)
        fail_errno("cannot drop capabilities");
    cap_free(caps);
}

void privileges_keep_for_setup(void)
{
    /* None of these overrides a file's permissions, so paths open with the caller's rights only. */
    static const cap_value_t needed[] = {
        CAP_SYS_ADMIN,  /* namespaces and mounts */
        CAP_SYS_CHROOT, /* see root.c */
        CAP_NET_ADMIN,  /* loopback */
        CAP_SETPCAP,    /* emptying the bounding set */
    };

    keep_only(needed, COUNT(needed));
}

void privileges_drop(void)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        fail_errno("cannot set no_new_privs");

    /* Count upwards until the kernel refuses, as it may know more capabilities than our headers. */
    unsigned long cap = 0;
    while (prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) == 0)
        cap++;

    /* EINVAL marks the end of the kernel's list, which is at least this long since Linux 5.9. */
    if (errno != EINVAL || cap <= CAP_CHECKPOINT_RESTORE)
        fail_errno("cannot empty the capability bounding set");

    keep_only(NULL, 0);
}
