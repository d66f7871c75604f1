#include "project/hostruns/search_path.h"

#include "base/path.h"
#include "base/text.h"
#include "project/hostruns/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LOOKUPS_MAX = 1 << 20,
    FILES_MAX = 100000,
    SYMLINKS_MAX = 40, /* in one path, as in the kernel */
};

/* The state of one search_resolve. */
struct resolver {
    struct search *search;
    struct search_goal goal;
    struct resolved_path *reached; /* how far it has come */
    int symlink_count;
};

char *search_parent_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup("");

    return xstrndup(path, (size_t)(slash - path));
}

bool search_get_entry(struct search *search, const char *path, struct entry *entry)
{
    search->lookup_count++;
    if (search->lookup_count > LOOKUPS_MAX || search->found->count >= FILES_MAX) {
        search->found->is_cut = true;
        return false;
    }

    return search->view->get(search->view->context, path, entry);
}

void search_add_file(struct search *search, const struct entry *entry, struct search_goal goal)
{
    if (goal.is_in_package && !hostruns_entry_is_special(entry))
        return;
    if (goal.rule && goal.rule->special_only && S_ISREG(entry->mode))
        return;

    struct hostruns_file file = {
        .entry = *entry,
        .kind = goal.kind,
        .why = goal.why,
        .rule = goal.rule,
    };
    file.entry.path = xstrdup(entry->path);
    if (goal.cause)
        file.cause = xstrdup(goal.cause);

    /* The kind describes the file at the end of the way, and not the symlinks that lead there. */
    if (S_ISLNK(entry->mode))
        file.kind = HOSTRUNS_PLAIN;

    hostruns_file_set_add(search->found, &file);
}

static void replace_string(char **text, char *replacement)
{
    free(*text);
    *text = replacement;
}

/* Follows, on the host, a path that is absolute or that leaves the project by `..`. If it comes
 * back into the project, this returns the remainder relative to the project. Otherwise NULL. */
static char *reenter_project(const char *project, const char *path)
{
    autofree char *reached = xstrdup(path[0] == '/' ? "/" : project);

    for (;;) {
        path += strspn(path, "/");
        autofree char *component = xstrndup(path, strcspn(path, "/"));
        path += strlen(component);

        autofree char *next = path_join(reached, component);
        replace_string(&reached, path_resolve(next, NULL));
        if (!reached)
            return NULL;

        const char *inside = path_below(reached, project);
        if (inside)
            return xformat("./%s%s", inside, path);
        if (path[0] == '\0')
            return NULL;
    }
}

/* The next three functions each take one step. They return the path that is left to resolve, which
 * the caller frees, or NULL at a dead end. */

static char *step_through_symlink(struct resolver *resolver, const struct entry *link,
                                  const char *rest)
{
    const struct hostruns_view *view = resolver->search->view;
    struct resolved_path *reached = resolver->reached;

    struct search_goal goal = resolver->goal;
    if (reached->last_link)
        goal.cause = reached->last_link;
    search_add_file(resolver->search, link, goal);

    resolver->symlink_count++;
    if (resolver->symlink_count > SYMLINKS_MAX)
        return NULL;

    autobuf struct buf target = {0};
    if (!view->read(view->context, link, &target) || target.len == 0)
        return NULL;

    replace_string(&reached->last_link, xstrdup(link->path));
    return xformat("%s/%s", target.data, rest);
}

static char *step_to_name(struct resolver *resolver, const char *name, const char *rest)
{
    struct resolved_path *reached = resolver->reached;
    autofree char *path = path_join(reached->path, name);

    struct entry entry;
    if (!search_get_entry(resolver->search, path, &entry))
        return NULL;
    if (S_ISLNK(entry.mode))
        return step_through_symlink(resolver, &entry, rest);

    replace_string(&reached->path, TAKE(path));
    reached->entry = entry;

    if (rest[0] != '\0' && !S_ISDIR(entry.mode))
        return NULL;
    return xstrdup(rest);
}

static char *step(struct resolver *resolver, const char *path)
{
    struct resolved_path *reached = resolver->reached;
    autofree char *name = xstrndup(path, strcspn(path, "/"));
    const char *rest = path + strlen(name);
    rest += strspn(rest, "/");

    bool is_at_top = reached->path[0] == '\0';
    if (path[0] == '/' || (text_is(name, "..") && is_at_top)) {
        reached->path[0] = '\0';
        return reenter_project(resolver->search->view->project, path);
    }

    if (text_is(name, "..")) {
        replace_string(&reached->path, search_parent_of(reached->path));
        return xstrdup(rest);
    }
    if (text_is(name, "."))
        return xstrdup(rest);

    return step_to_name(resolver, name, rest);
}

bool search_resolve(struct search *search, const char *dir, const char *path,
                    struct search_goal goal, struct resolved_path *resolved)
{
    *resolved = (struct resolved_path){.path = xstrdup(dir), .entry.mode = S_IFDIR};
    struct resolver resolver = {.search = search, .goal = goal, .reached = resolved};

    autofree char *left = xstrdup(path);
    while (left && left[0] != '\0')
        replace_string(&left, step(&resolver, left));

    resolved->entry.path = resolved->path;
    return left != NULL;
}

void resolved_path_free(struct resolved_path *resolved)
{
    free(resolved->path);
    free(resolved->last_link);
}
