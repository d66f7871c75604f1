#include "programs/init/scopes.h"

#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>

static int allow_path(int ruleset, const char *path, uint64_t rights)
{
    autoclose int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd >= 0)
        return landlock_allow(ruleset, fd, rights);

    /* A deny rule may have hidden the path. */
    if (errno == ENOENT || errno == ENOTDIR)
        return 0;
    return -1;
}

static int add_socket_rules(int ruleset, const struct strv *host_sockets, struct error *err)
{
    /* A ruleset that handles any file right forbids moving files between directories, unless it
     * handles and allows that too. */
    if (allow_path(ruleset, "/", LANDLOCK_REFER) < 0)
        return fail_errno(err, "cannot make the Landlock rules");

    strv_each (path, host_sockets) {
        if (allow_path(ruleset, path, LANDLOCK_RESOLVE_UNIX) < 0)
            return fail_errno(err, "cannot allow the sockets at %s", path);
    }
    return 0;
}

int scopes_apply(const struct strv *host_sockets, bool nested, struct error *err)
{
    int abi = landlock_abi();
    if (abi < 0)
        return fail_errno(err, "cannot learn the kernel's Landlock ABI");
    if (abi < LANDLOCK_ABI_SCOPES)
        return 0;

    /* A ruleset that handles any file right forbids mounting, which a nested sandbox needs. */
    bool restricts_paths = abi >= LANDLOCK_ABI_SOCKETS && !nested;
    uint64_t file_rights = restricts_paths ? LANDLOCK_RESOLVE_UNIX | LANDLOCK_REFER : 0;

    autoclose int ruleset = landlock_ruleset(file_rights, LANDLOCK_SCOPES);
    if (ruleset < 0)
        return fail_errno(err, "cannot make the Landlock rules");
    if (restricts_paths && add_socket_rules(ruleset, host_sockets, err) < 0)
        return -1;

    if (landlock_enter(ruleset) < 0)
        return fail_errno(err, "cannot apply the Landlock rules");
    return 0;
}
