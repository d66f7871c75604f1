#include "sandbox/plan/isolation_level.h"

#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TOP_ENTRIES_MAX = 1024
};

static const char *layer_of(const struct policy *policy, enum option_id id)
{
    return policy_last(policy, id)->layer;
}

int isolation_check(const struct policy *policy, struct error *err)
{
    bool nested = policy_is_on(policy, OPT_ALLOW_NESTED);
    autofree char *helper = nested ? spawn_program_path("box-helper") : NULL;
    struct stat info;
    if (helper && getuid() != 0 && stat(helper, &info) == 0 && (info.st_mode & S_ISUID))
        return fail(err,
                    "allow_nested (%s) does not work with the setuid helper; use --no-allow-nested",
                    layer_of(policy, OPT_ALLOW_NESTED));
    if (!policy_is_on(policy, OPT_STRICT_SANDBOX))
        return 0;
    const char *layer = layer_of(policy, OPT_STRICT_SANDBOX);
    if (policy_is_on(policy, OPT_NO_SANDBOX))
        return fail(err, "strict_sandbox (%s) rules out no_sandbox; turn one of them off", layer);
    int needed = nested ? LANDLOCK_ABI_SCOPES : LANDLOCK_ABI_SOCKETS, abi = landlock_abi();
    if (abi < needed)
        return fail(err,
                    "strict_sandbox (%s) needs Landlock ABI %d, and this kernel has %d; see "
                    "`box doctor`, or use --no-strict-sandbox",
                    layer, needed, abi);
    return 0;
}

void isolation_warn_without_landlock(const struct policy *policy, struct plan *plan)
{
    /* Whoever has turned strict_sandbox off knows. */
    if (policy_last(policy, OPT_STRICT_SANDBOX) || landlock_abi() != 0)
        return;
    strv_add_owned(&plan->notices,
                   xformat("this kernel has no Landlock, so %s%s; see `box doctor`, or accept that "
                           "with --no-strict-sandbox",
                           landlock_gap(0),
                           plan->has_proxy ? ", and box-proxy is not kept from your files" : ""));
}

void isolation_allow_all(struct builder *builder)
{
    autofree char *why = xformat("--allow-all (%s)", layer_of(builder->policy, OPT_ALLOW_ALL));
    autoclose int root = dir_open(AT_FDCWD, "/");
    autostrv struct strv names = {0};
    dir_list(root, TOP_ENTRIES_MAX, &names);
    strv_each (name, &names) {
        autofree char *path = path_join("/", name), *place = grants_place(builder, path);
        struct stat info;
        if (text_is(name, "dev") || text_is(name, "proc") || text_is(name, "run") ||
            fstatat(root, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISLNK(info.st_mode)) {
            strv_add_unique(&builder->links, path);
            continue;
        }
        if (path_within(place, INSIDE_WORK))
            continue;
        grants_add(builder, (struct grant){GRANT_PROJECT, path, place, why, .writable = true});
    }
    strv_add(&builder->plan->sockets, "/");
    for (size_t i = 0; i < COUNT(builder->places->runtimes); i++)
        covers_add(builder, (struct cover){COVER_HIDE, builder->places->runtimes[i],
                                           "box's own sockets", .absolute = true});
    strv_add_owned(
        &builder->plan->notices,
        xformat("%s: this box can read and change all that you can, secrets included", why));
}
