#include "project/snapshot/scope.h"

#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "project/store/catalog.h"
#include "sandbox/policy/inside.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RULES_MAX = 256,
    SKIPPED_MAX = 16384
};

static const struct list {
    const char *key;
    size_t offset, cap;
} lists[] = {
    {"roots", offsetof(struct scope, roots), RULES_MAX + 1},
    {"excludes", offsetof(struct scope, excludes), RULES_MAX},
    {"rebuildable", offsetof(struct scope, rebuildable), RULES_MAX},
    {"skipped", offsetof(struct scope, skipped), SKIPPED_MAX},
};

static struct strv *list_of(const struct scope *scope, size_t index)
{
    return (struct strv *)((char *)scope + lists[index].offset);
}

/* The first name of a path or a glob. One that is too long for a file is cut. */
struct part {
    char text[2 * NAME_MAX];
    const char *rest;
};

static void read_part(const char *path, struct part *part)
{
    size_t len = strcspn(path, "/"), kept = len < sizeof(part->text) ? len : sizeof(part->text) - 1;
    *(char *)mempcpy(part->text, path, kept) = '\0';
    part->rest = path + len + (path[len] == '/');
}

/* Whether a glob matches a path or a folder above it. As in deny_read, `**` does not enter .git. */
static bool glob_reaches(const char *glob, const char *path)
{
    const char *after_stars = NULL, *stars_end = NULL;
    struct part wanted, name;
    if ((*glob == '/') != (*path == '/') && !path_within(glob, "**"))
        return false;
    while (*glob) {
        read_part(glob, &wanted);
        if (text_is(wanted.text, "**")) {
            glob = after_stars = wanted.rest;
            stars_end = path;
            continue;
        }
        if (!*path)
            return false;
        read_part(path, &name);
        if (text_is(wanted.text, name.text) || fnmatch(wanted.text, name.text, 0) == 0) {
            glob = wanted.rest;
            path = name.rest;
            continue;
        }
        if (!after_stars || path_within(stars_end, ".git"))
            return false;
        read_part(stars_end, &name);
        glob = after_stars;
        path = stars_end = name.rest;
    }
    return true;
}

static bool is_excluded(const struct scope *scope, const char *path)
{
    for (size_t i = 0; i < scope->excludes.count; i++)
        if (glob_reaches(scope->excludes.items[i], path))
            return true;
    return false;
}

static int compare_paths(const void *path, const void *item)
{
    return strcmp(path, *(char *const *)item);
}

static bool is_skipped(const struct scope *scope, const char *path)
{
    return bsearch(path, strv_argv(&scope->skipped), scope->skipped.count, sizeof(char *),
                   compare_paths);
}

bool scope_leaves_out(const struct scope *scope, const char *path, bool is_folder, bool in_whole)
{
    const char *name = path_name(path);
    return text_is(name, ".box") || is_excluded(scope, path) || is_skipped(scope, path) ||
           (is_folder && !in_whole && strv_has(&scope->rebuildable, name));
}

bool scope_keeps_whole(const struct scope *scope, const char *folder)
{
    const char *name = path_name(folder);
    return text_ends(name, ".git") || strv_has(&scope->rebuildable, name);
}

static const char *below_root(const char *path, const char *root)
{
    if (!*root)
        return *path == '/' ? NULL : path;
    return path_below(path, root);
}

static bool root_covers(const struct scope *scope, const char *root, const char *path,
                        bool is_folder)
{
    if (!below_root(path, root))
        return false;
    autofree char *part = xstrdup(path);
    bool whole = scope_keeps_whole(scope, root);
    for (char *end = part + strlen(root); *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (scope_leaves_out(scope, part, separator || is_folder, whole))
            return false;
        whole = whole || scope_keeps_whole(scope, part);
        *end = separator;
    }
    return true;
}

bool scope_covers(const struct scope *scope, const char *path, bool is_folder)
{
    strv_each (root, &scope->roots)
        if (root_covers(scope, root, path, is_folder))
            return !is_excluded(scope, path);
    return false;
}

static bool has_part(const char *path, const char *wanted)
{
    struct part part = {.rest = path + (*path == '/')};
    while (*part.rest) {
        read_part(part.rest, &part);
        if (text_is(part.text, wanted))
            return true;
    }
    return false;
}

/* A rule's path, named as catalog entries are. */
static char *entry_name(const struct places *places, const char *project, const char *value)
{
    if (path_within(value, INSIDE_WORK) && !path_within(project, INSIDE_WORK))
        value = path_below(value, INSIDE_WORK);
    autofree char *joined = path_expand(value, places->home, project), *path = path_clean(joined);
    const char *inside = path_below(path, project);
    return inside ? xstrdup(inside) : TAKE(path);
}

/* A link that the user owns may be a box's work, and undo must not go where that points. */
static char *outside_root(const struct places *places, const char *project, const char *path,
                          struct error *err)
{
    autostrv struct strv links = {0};
    autofree char *real = path_resolve(path, &links);
    struct stat info;
    strv_each (link, &links) {
        if (real && lstat(link, &info) == 0 && info.st_uid != geteuid())
            continue;
        error_set(err, "%s is a link, and snapshots follow none; name the folder itself", link);
        return NULL;
    }
    if (text_is(real, "/") || path_within(real, "/proc") || path_within(real, "/sys") ||
        text_is(real, "/dev") || path_within(real, places->state) ||
        path_within(real, places->config) || path_within(real, places->runtimes[2])) {
        error_set(err, "%s belongs to the system or to box; name a folder of your own", real);
        return NULL;
    }
    const char *inside = path_below(real, project);
    return xstrdup(inside ? inside : real);
}

static int add_root(const struct places *places, const char *project, const char *value,
                    struct scope *scope, struct error *err)
{
    autofree char *named = entry_name(places, project, value);
    autofree char *root = *named == '/' ? outside_root(places, project, named, err) : TAKE(named);
    if (!root)
        return -1;
    if (has_part(root, ".box"))
        return fail(err, "%s is box's own, and no snapshot covers it; leave it out", root);
    if (strpbrk(root, "*?") && strpbrk(value, "*?")) {
        autofree char *path = *root == '/' ? xstrdup(root) : path_join(project, root);
        if (access(path, F_OK) < 0)
            return fail(err, "%s is a glob; name each path, or use snapshot_exclude", value);
    }
    strv_add_unique(&scope->roots, root);
    const char *apart[] = {project, places->config, places->runtimes[2]};
    for (size_t i = 0; *root == '/' && i < COUNT(apart); i++)
        if (path_within(apart[i], root))
            strv_add_unique(&scope->skipped, apart[i]);
    if (*root == '/' && path_within(project, root))
        strv_add_unique(&scope->roots, "");
    return 0;
}

static bool is_marked_name(const char *name)
{
    autostrv struct strv markers = {0};
    scope_markers(&markers);
    strv_each (marker, &markers)
        if (path_within(marker, name))
            return true;
    return false;
}

/* One that a marker could leave out stays, since being a root is what brings it back. */
static bool is_needless(const struct scope *scope, const char *root)
{
    if (is_excluded(scope, root))
        return true;
    strv_each (other, &scope->roots) {
        struct part part = {.rest = below_root(root, other)};
        if (other == root || !part.rest || !root_covers(scope, other, root, true))
            continue;
        while (*part.rest) {
            read_part(part.rest, &part);
            if (is_marked_name(part.text))
                return false;
        }
        return true;
    }
    return false;
}

int scope_from_policy(const struct policy *policy, const struct places *places, const char *project,
                      struct scope *scope, struct error *err)
{
    autoscope struct scope made = {0};
    autojson cJSON *defaults = builtin_load("rebuildable");
    json_strings(defaults, "folders", &made.rebuildable);
    strv_add(&made.skipped, places->state);
    policy_each (rule, policy, OPT_SNAPSHOT_EXCLUDE) {
        if (strchr(rule->value, '{') && strchr(rule->value, ','))
            return fail(err, "snapshot_exclude (%s): a glob has no {a,b}; write one glob for each",
                        rule->layer);
        autofree char *glob = entry_name(places, project, rule->value);
        strv_add_unique(&made.excludes, glob);
    }
    policy_each (rule, policy, OPT_SNAPSHOT_PATHS)
        if (add_root(places, project, rule->value, &made, err) < 0)
            return fail_in(err, "snapshot_paths (%s)", rule->layer);
    if (made.roots.count > RULES_MAX || made.excludes.count > RULES_MAX)
        return fail(err, "snapshot_paths and snapshot_exclude hold at most %d each; merge some",
                    RULES_MAX);
    if (!made.roots.count)
        strv_add(&made.roots, "");
    strv_sort(&made.skipped);
    strv_sort(&made.roots);
    for (size_t i = made.roots.count; i-- > 0;)
        if (is_needless(&made, made.roots.items[i]))
            strv_remove(&made.roots, i);
    if (!made.roots.count)
        return fail(err, "snapshot_exclude leaves nothing to cover; narrow it");
    *scope = made;
    made = (struct scope){0};
    return 0;
}

void scope_markers(struct strv *markers)
{
    autojson cJSON *defaults = builtin_load("rebuildable");
    json_strings(defaults, "marked", markers);
}

void scope_skip(struct scope *scope, const struct strv *paths)
{
    strv_extend(&scope->skipped, paths);
    strv_sort(&scope->skipped);
}

cJSON *scope_to_json(const struct scope *scope)
{
    cJSON *json = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT(lists); i++)
        json_set_strings(json, lists[i].key, list_of(scope, i));
    return json;
}

static bool is_valid_root(const char *root)
{
    return catalog_path_is_valid(root) && !has_part(root, ".box");
}

int scope_from_json(const cJSON *json, struct scope *scope, struct error *err)
{
    autoscope struct scope made = {0};
    for (size_t i = 0; i < COUNT(lists); i++) {
        const cJSON *array = json_get(json, lists[i].key);
        struct strv *list = list_of(&made, i);
        json_strings(json, lists[i].key, list);
        if ((array && !cJSON_IsArray(array)) || list->count > lists[i].cap ||
            list->count != (size_t)cJSON_GetArraySize(array))
            return fail(err, "a scope's \"%s\" is no list of at most %zu strings", lists[i].key,
                        lists[i].cap);
    }
    if (!made.roots.count)
        return fail(err, "a scope has no \"roots\"");
    strv_each (root, &made.roots)
        if (!is_valid_root(root))
            return fail(err, "a scope cannot have the root '%s'", root);
    strv_sort(&made.skipped);
    *scope = made;
    made = (struct scope){0};
    return 0;
}

void scope_copy(const struct scope *scope, struct scope *copy)
{
    *copy = (struct scope){0};
    for (size_t i = 0; i < COUNT(lists); i++)
        strv_extend(list_of(copy, i), list_of(scope, i));
}

void scope_free(struct scope *scope)
{
    for (size_t i = 0; i < COUNT(lists); i++)
        strv_free(list_of(scope, i));
}
