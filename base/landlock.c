#include "base/landlock.h"

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These mirror <linux/landlock.h>. */
enum {
    QUERY_ABI = 1, /* LANDLOCK_CREATE_RULESET_VERSION */
    RULE_PATH_BENEATH = 1
};

struct ruleset_attr {
    uint64_t handled_access_fs;
    uint64_t handled_access_net;
    uint64_t scoped;
};

struct __attribute__((packed)) path_beneath_attr {
    uint64_t allowed_access;
    int32_t parent_fd;
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, QUERY_ABI);
    if (abi >= 0)
        return (int)abi;

    /* Landlock is not built in, is not enabled, or is denied by a container's seccomp filter. */
    if (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM)
        return 0;
    return -1;
}

const char *landlock_gap(int abi)
{
    if (abi < LANDLOCK_ABI_SCOPES)
        return "a box can use the host's sockets in folders that it sees, and with the host's "
               "network also abstract ones, such as X11's";
    if (abi < LANDLOCK_ABI_SOCKETS)
        return "a box can use the host's sockets in folders that it sees";
    return NULL;
}

int landlock_ruleset(uint64_t rights, uint64_t scopes)
{
    struct ruleset_attr attributes = {.handled_access_fs = rights, .scoped = scopes};

    return (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
}

int landlock_allow(int ruleset, int beneath, uint64_t rights)
{
    struct path_beneath_attr rule = {.allowed_access = rights, .parent_fd = beneath};

    return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

int landlock_enter(int ruleset)
{
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}
