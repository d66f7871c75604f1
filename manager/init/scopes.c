/* Landlock, for what mounts cannot do: a socket stays connectable through a read-only bind, and an
 * abstract one through a shared network. */
#include "init/init.h"

#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>

enum {
    ACCESS_REFER = 1 << 13,
    ACCESS_RESOLVE_UNIX = 1 << 16,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
    RULE_PATH_BENEATH = 1,
};

struct ruleset {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t access;
    int32_t fd;
};

static int allow(int ruleset, const char *path, uint64_t access)
{
    autoclose int fd = open(path, O_PATH | O_CLOEXEC);
    /* A deny rule may have taken the path away. */
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    struct path_rule rule = {access, fd};
    return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

int scopes_apply(const struct strv *host_sockets, bool nested, struct error *err)
{
    int abi = landlock_abi();
    if (abi < LANDLOCK_ABI_SCOPES)
        return 0;
    /* Any file right forbids mounting, which a nested sandbox needs. It also forbids moving files
     * between folders, unless that is handled and allowed. */
    bool paths = abi >= LANDLOCK_ABI_SOCKETS && !nested;
    struct ruleset wanted = {.files = paths ? ACCESS_RESOLVE_UNIX | ACCESS_REFER : 0,
                             .scopes = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS};
    autoclose int ruleset = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof(wanted), 0);
    if (ruleset < 0 || (paths && allow(ruleset, "/", ACCESS_REFER) < 0))
        return fail_errno(err, "cannot make the Landlock rules");
    strv_each (path, host_sockets)
        if (paths && allow(ruleset, path, ACCESS_RESOLVE_UNIX) < 0)
            return fail_errno(err, "cannot allow the sockets at %s", path);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(err, "cannot apply the Landlock rules");
    return 0;
}
