/* The user's own tools in a box, and the PATH that finds them. */
#include "sandbox/plan/toolchains.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    PATH_FOLDERS_MAX = 256
};

/* A relative folder would mean another place inside. */
static void list_user_path(struct strv *folders)
{
    autostrv struct strv all = {0};
    const char *given = getenv("PATH");
    strv_split(&all, given ? given : "", ':');
    strv_each (folder, &all)
        if (folder[0] == '/' && folders->count < PATH_FOLDERS_MAX)
            strv_add_unique(folders, folder);
}

char *tools_add(struct builder *builder)
{
    autostrv struct strv folders = {0};
    list_user_path(&folders);
    toolchains_add(builder, &folders);
    return programs_show(builder, builder->places->shell, "your shell");
}

static bool has_mounts_in(const struct plan *plan, const char *folder)
{
    for (size_t i = 0; i < plan->count; i++) {
        const char *rest = path_below(plan->mounts[i].target, folder);
        if (rest && *rest && !strchr(rest, '/'))
            return true;
    }
    return false;
}

/* The user's PATH in its own order, without the folders that the box does not have. */
void tools_set_path(struct builder *builder)
{
    autostrv struct strv wanted = {0}, path = {0};
    list_user_path(&wanted);
    strv_extend(&wanted, &builder->path);
    strv_each (folder, &wanted) {
        if (programs_in_system(builder, folder)) {
            strv_add_unique(&path, folder);
            continue;
        }
        autofree char *real = folder[0] == '/' ? path_resolve(folder, NULL) : NULL;
        autofree char *inside = real ? grants_place(builder, real) : NULL;
        autofree char *host = inside ? plan_host_path(builder->plan, inside) : NULL;
        if (inside && !strchr(inside, ':') && (host || has_mounts_in(builder->plan, inside)))
            strv_add_unique(&path, inside);
    }
    autostrv struct strv usual = {0};
    json_strings(builder->system, "path", &usual);
    /* For what is installed inside the box. */
    const char *own = strv_get(&builder->plan->env, "PATH");
    strv_split(&usual, own ? own : "", ':');
    strv_each (folder, &usual)
        strv_add_unique(&path, folder);
    autofree char *joined = strv_join(&path, ":");
    strv_set(&builder->plan->env, "PATH", joined);
}
