/* The user's own tools in a box, and the PATH that finds them. */
#include "policy/builder.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

char *tools_add(struct builder *builder)
{
    return programs_show(builder, builder->places->shell, "your shell");
}

static bool has_mounts_in(const struct plan *plan, const char *folder)
{
    for (size_t i = 0; i < plan->count; i++) {
        autofree char *parent = path_parent(plan->mounts[i].target);
        if (text_is(parent, folder))
            return true;
    }
    return false;
}

/* The user's PATH in its own order, without the folders that the box does not have. */
void tools_set_path(struct builder *builder)
{
    autostrv struct strv wanted = {0}, path = {0};
    const char *given = getenv("PATH");
    strv_split(&wanted, given ? given : "", ':');
    strv_extend(&wanted, &builder->path);
    strv_each (folder, &wanted) {
        if (path_within_any(folder, &builder->public) &&
            !path_within(folder, builder->places->home)) {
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
    strv_each (folder, &usual)
        strv_add_unique(&path, folder);
    /* For what is installed inside the box. */
    strv_add(&path, INSIDE_HOME "/.local/bin");
    autofree char *joined = strv_join(&path, ":");
    strv_set(&builder->plan->env, "PATH", joined);
}
