/* Landlock, for what mounts cannot do: a socket stays connectable through a read-only bind, and an
 * abstract one through a shared network. */
#include "programs/init/init.h"

#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>

static int allow(int ruleset, const char *path, uint64_t access)
{
    autoclose int fd = open(path, O_PATH | O_CLOEXEC);
    /* A deny rule may have taken the path away. */
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    return landlock_allow(ruleset, fd, access);
}

int scopes_apply(const struct strv *host_sockets, bool nested, struct error *err)
{
    int abi = landlock_abi();
    if (abi < 0)
        return fail_errno(err, "cannot learn the kernel's Landlock ABI");
    if (abi < LANDLOCK_ABI_SCOPES)
        return 0;
    /* Any file right forbids mounting, which a nested sandbox needs. It also forbids moving files
     * between folders, unless that is handled and allowed. */
    bool paths = abi >= LANDLOCK_ABI_SOCKETS && !nested;
    autoclose int ruleset =
        landlock_ruleset(paths ? LANDLOCK_RESOLVE_UNIX | LANDLOCK_REFER : 0, LANDLOCK_SCOPES);
    if (ruleset < 0 || (paths && allow(ruleset, "/", LANDLOCK_REFER) < 0))
        return fail_errno(err, "cannot make the Landlock rules");
    strv_each (path, host_sockets)
        if (paths && allow(ruleset, path, LANDLOCK_RESOLVE_UNIX) < 0)
            return fail_errno(err, "cannot allow the sockets at %s", path);
    if (landlock_enter(ruleset) < 0)
        return fail_errno(err, "cannot apply the Landlock rules");
    return 0;
}
