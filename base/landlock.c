#include "base/landlock.h"

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
    /* Not built, not switched on, or denied by a container's filter. */
    return abi < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM) ? 0 : (int)abi;
}

const char *landlock_gap(int abi)
{
    if (abi < LANDLOCK_ABI_SCOPES)
        return "a box can use the host's sockets in folders that it sees, and with the host's "
               "network also abstract ones, such as X11's";
    return abi < LANDLOCK_ABI_SOCKETS ? "a box can use the host's sockets in folders that it sees"
                                      : NULL;
}

int landlock_ruleset(uint64_t rights, uint64_t scopes)
{
    uint64_t attributes[] = {rights, 0, scopes};
    return (int)syscall(SYS_landlock_create_ruleset, attributes, sizeof(attributes), 0);
}

int landlock_allow(int ruleset, int beneath, uint64_t rights)
{
    struct __attribute__((packed)) {
        uint64_t rights;
        int32_t fd;
    } rule = {rights, beneath};
    return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

int landlock_enter(int ruleset)
{
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}
