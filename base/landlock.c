#include "base/landlock.h"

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
    return abi < 0 ? 0 : (int)abi;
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
