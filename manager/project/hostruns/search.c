#include "project/hostruns/search.h"

#include "base/path.h"
#include "base/text.h"
#include "base/text_set.h"
#include "project/git/config.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    STEPS_MAX = 1 << 20,
    HAZARDS_MAX = 100000,
    LINKS_MAX = 40, /* the kernel's own */
    DEPTH_MAX = 300
};

#define WHY_HOOK "git runs it"
#define WHY_CONFIG "git runs what it names"
#define WHY_POINTER "it leads git to other hooks and settings"

struct search {
    const struct hostruns_list *list;
    struct hostruns_tree *tree;
    struct hazards *found;
    struct text_set visited;
    size_t steps, depth;
};

/* What is being looked for, and how the search came here. */
struct trail {
    enum hostruns_kind kind;
    const char *why;
    const struct hostruns_rule *rule;
    const char *cause;
    const char *work; /* for git: the work tree */
};

static void follow(struct search *search, const char *folder, const char *path, const char *glob,
                   struct trail trail);

static char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return xstrndup(path, slash ? (size_t)(slash - path) : 0);
}

static bool get(struct search *search, const char *path, struct entry *entry)
{
    bool is_spent = ++search->steps > STEPS_MAX || search->found->count >= HAZARDS_MAX;
    search->found->is_cut |= is_spent;
    return !is_spent && search->tree->get(search->tree, path, entry);
}

static void add(struct search *search, const struct entry *entry, struct trail trail)
{
    struct hazards *found = search->found;
    if (found->count == found->capacity) {
        found->capacity = found->capacity ? 2 * found->capacity : 16;
        found->items = xresize(found->items, found->capacity, sizeof(*found->items));
    }
    struct hazard *hazard = &found->items[found->count++];
    *hazard = (struct hazard){*entry, S_ISLNK(entry->mode) ? HOSTRUNS_ANY : trail.kind, trail.why,
                              trail.rule, trail.cause ? xstrdup(trail.cause) : NULL};
    hazard->entry.path = xstrdup(entry->path);
}

/* Where a path leads that starts above the project, or NULL if not back into it. */
static char *reenter(const struct search *search, const char *path)
{
    const char *project = search->tree->project;
    autofree char *at = xstrdup(*path == '/' ? "/" : project);
    do {
        path += strspn(path, "/");
        autofree char *part = xstrndup(path, strcspn(path, "/")), *next = path_join(at, part);
        path += strlen(part);
        free(at);
        at = path_resolve(next, NULL);
    } while (at && *path && !path_within(at, project));
    return at && path_within(at, project) ? xformat("./%s%s", path_below(at, project), path) : NULL;
}

struct place {
    char *path;  /* without links */
    char *cause; /* the last link on the way, or NULL */
    struct entry entry;
};

static void place_free(struct place *place)
{
    free(place->path);
    free(place->cause);
}

#define autoplace CLEANUP(place_free)

static void replace(char **text, char *with)
{
    free(*text);
    *text = with;
}

/* Takes the first part off a path. Returns what is left to walk, or NULL at a dead end. */
static char *step(struct search *search, const char *path, struct trail trail, struct place *place,
                  int *links)
{
    autofree char *part = xstrndup(path, strcspn(path, "/"));
    const char *rest = path + strlen(part) + strspn(path + strlen(part), "/");
    autobuf struct buf text = {0};
    struct entry entry;
    if (*path == '/' || (text_is(part, "..") && !*place->path)) {
        *place->path = '\0';
        return reenter(search, path);
    }
    if (text_is(part, ".."))
        replace(&place->path, folder_of(place->path));
    if (text_is(part, "..") || text_is(part, "."))
        return xstrdup(rest);
    autofree char *next = path_join(place->path, part);
    if (!get(search, next, &entry))
        return NULL;
    if (!S_ISLNK(entry.mode)) {
        replace(&place->path, TAKE(next));
        place->entry = entry;
        return *rest && !S_ISDIR(entry.mode) ? NULL : xstrdup(rest);
    }
    trail.cause = place->cause ? place->cause : trail.cause;
    add(search, &entry, trail);
    if (++*links > LINKS_MAX || !search->tree->read(search->tree, &entry, &text) || !text.len)
        return NULL;
    replace(&place->cause, TAKE(next));
    return xformat("%s/%s", text.data, rest);
}

/* Walks a path from a folder as the kernel would. Each link on the way counts as found. */
static bool resolve(struct search *search, const char *folder, const char *path, struct trail trail,
                    struct place *place)
{
    autofree char *left = xstrdup(path);
    int links = 0;
    *place = (struct place){xstrdup(folder), NULL, {.mode = S_IFDIR}};
    while (left && *left)
        replace(&left, step(search, left, trail, place, &links));
    place->entry.path = place->path;
    return left != NULL;
}

static void follow_hooks(struct search *search, const char *value, struct trail trail)
{
    autoplace struct place place = {0};
    autofree char *path =
        *value == '~' ? path_expand(value, json_string(search->list->json, "home", "/"), "/")
                      : xstrdup(value);
    trail = (struct trail){HOSTRUNS_ANY, WHY_HOOK, NULL, trail.cause, trail.work};
    if (!*path || !resolve(search, trail.work, path, trail, &place))
        return;
    trail.cause = place.cause ? place.cause : trail.cause;
    /* Among a project's other files, only those with a hook's name are hooks. */
    if (*place.path && !path_within(trail.work, place.path))
        follow(search, place.path, "", "**", trail);
    else
        strv_each (name, &search->list->hook_names)
            follow(search, place.path, "", name, trail);
}

static void follow_config(struct search *search, const struct entry *entry, struct trail trail)
{
    static const char *const including[] = {"include.path", "includeif.*.path", NULL};
    autobuf struct buf text = {0};
    autogitconfig struct git_config config = {0};
    autofree char *folder = folder_of(entry->path);
    if (!text_set_add_owned(&search->visited, xformat("config %s//%s", entry->path, trail.work)) ||
        !search->tree->read(search->tree, entry, &text))
        return;
    git_config_parse(buf_text(&text), &config);
    trail.cause = entry->path;
    for (const struct git_entry *at = config.items; at < config.items + config.count; at++) {
        if (text_is(at->key, "core.hookspath"))
            follow_hooks(search, at->value, trail);
        if (!git_key_matches(at->key, including))
            continue;
        autofree char *path =
            *at->value == '~'
                ? path_expand(at->value, json_string(search->list->json, "home", "/"), "/")
                : xstrdup(at->value);
        follow(search, folder, path, "", trail);
    }
}

static void follow_git_folder(struct search *search, const char *folder, struct trail trail)
{
    static const struct {
        const char *path, *glob, *why;
        enum hostruns_kind kind;
    } parts[] = {{"config", "", WHY_CONFIG, HOSTRUNS_GIT_CONFIG},
                 {"config.worktree", "", WHY_CONFIG, HOSTRUNS_GIT_CONFIG},
                 {"commondir", "", WHY_POINTER, HOSTRUNS_GIT_COMMON},
                 {"hooks", "**", WHY_HOOK, HOSTRUNS_ANY}};
    if (!text_set_add_owned(&search->visited, xformat("git %s//%s", folder, trail.work)))
        return;
    for (size_t i = 0; i < COUNT(parts); i++)
        follow(search, folder, parts[i].path, parts[i].glob,
               (struct trail){parts[i].kind, parts[i].why, NULL, trail.cause, trail.work});
    strv_each (value, &search->list->hooks_paths)
        follow_hooks(search, value, trail);
}

static void follow_pointer(struct search *search, const struct entry *entry, struct trail trail)
{
    const char *prefix = trail.kind == HOSTRUNS_GIT_POINTER ? "gitdir: " : "";
    autobuf struct buf text = {0};
    autofree char *folder = folder_of(entry->path);
    if (!text_set_add_owned(&search->visited, xformat("pointer %s//%s", entry->path, trail.work)) ||
        !search->tree->read(search->tree, entry, &text) || !text_starts(buf_text(&text), prefix))
        return;
    while (text.len && strchr("\r\n", text.data[text.len - 1]))
        buf_truncate(&text, text.len - 1);
    trail.cause = entry->path;
    follow(search, folder, buf_text(&text) + strlen(prefix), "", trail);
}

static void expand(struct search *search, const char *folder, const char *glob, struct trail trail)
{
    autostrv struct strv names = {0};
    autofree char *first = xstrndup(glob, strcspn(glob, "/"));
    const char *rest = glob + strlen(first) + (glob[strlen(first)] == '/');
    if (!strpbrk(first, "*?[\\")) {
        follow(search, folder, first, rest, trail);
        return;
    }
    if (!text_set_add_owned(&search->visited,
                            xformat("%p %s//%s", (void *)trail.rule, folder, glob)))
        return;
    search->tree->list(search->tree, folder, &names);
    strv_each (name, &names) {
        bool is_sample = !trail.rule && text_ends(name, ".sample");
        if (text_is(first, "**") ? !is_sample && !text_is(name, ".git")
                                 : fnmatch(first, name, 0) == 0)
            follow(search, folder, name, text_is(first, "**") ? glob : rest, trail);
    }
}

/* Goes from a folder along a literal path, and on through all that a glob matches there. */
static void follow(struct search *search, const char *folder, const char *path, const char *glob,
                   struct trail trail)
{
    autoplace struct place place = {0};
    bool points = trail.kind == HOSTRUNS_GIT_POINTER || trail.kind == HOSTRUNS_GIT_COMMON;
    search->found->is_cut |= search->depth == DEPTH_MAX;
    if (search->depth == DEPTH_MAX || !resolve(search, folder, path, trail, &place))
        return;
    trail.cause = place.cause ? place.cause : trail.cause;
    search->depth++;
    if (S_ISDIR(place.entry.mode)) {
        if (points)
            follow_git_folder(search, place.path, trail);
        else if (*glob)
            expand(search, place.path, glob, trail);
    } else if (!*glob || text_is(glob, "**")) {
        add(search, &place.entry, trail);
        if (points)
            follow_pointer(search, &place.entry, trail);
        else if (trail.kind == HOSTRUNS_GIT_CONFIG)
            follow_config(search, &place.entry, trail);
    }
    search->depth--;
}

static bool has(struct search *search, const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);
    struct entry unused;
    return get(search, path, &unused);
}

static bool is_in_package(const struct hostruns_list *list, const char *folder)
{
    autostrv struct strv parts = {0};
    strv_split(&parts, folder, '/');
    strv_each (name, &list->packages)
        if (strv_has(&parts, name))
            return true;
    return false;
}

static void start_at(struct search *search, const char *path, const char *name)
{
    autofree char *folder = folder_of(path);
    struct trail git = {HOSTRUNS_GIT_POINTER, WHY_POINTER, .work = folder};
    if (text_is(name, ".git"))
        follow(search, folder, name, "", git);
    /* Git takes any folder of this shape for a repository, whatever its name. */
    if (text_is(name, "HEAD") && !text_is(path_name(folder), ".git") &&
        (has(search, folder, "objects") || has(search, folder, "commondir")))
        follow_git_folder(search, folder, git);
    for (const struct hostruns_rule *rule = NULL;
         (rule = hostruns_list_match(search->list, name, rule));)
        if (rule->in_packages || !is_in_package(search->list, folder))
            follow(search, folder, name, rule->rest,
                   (struct trail){HOSTRUNS_ANY, rule->why, rule, NULL, NULL});
}

/* Of two for one path, the one that lets fewer changes pass comes first. */
static int weight(const struct hazard *hazard)
{
    bool is_choosy = hazard->kind != HOSTRUNS_ANY || (hazard->rule && hazard->rule->containing);
    return 4 * is_choosy + 2 * (hazard->cause != NULL) + (hazard->rule != NULL);
}

static int compare_hazards(const void *first, const void *second)
{
    const struct hazard *a = first, *b = second;
    int order = catalog_compare(a->entry.path, b->entry.path);
    return order ? order : weight(a) - weight(b);
}

static void hostruns_free(struct hazard *hazard)
{
    free((char *)hazard->entry.path);
    free(hazard->cause);
}

static void put_in_order(struct hazards *found)
{
    size_t kept = 0;
    if (found->count)
        qsort(found->items, found->count, sizeof(*found->items), compare_hazards);
    for (struct hazard *at = found->items; at < found->items + found->count; at++) {
        struct hazard *last = kept ? &found->items[kept - 1] : NULL;
        if (!last || !text_is(last->entry.path, at->entry.path)) {
            found->items[kept++] = *at;
            continue;
        }
        /* What is harmless to one reader need not be to another. */
        if (last->kind != at->kind || last->rule != at->rule) {
            last->kind = HOSTRUNS_ANY;
            last->rule = last->rule && last->rule->containing ? NULL : last->rule;
        }
        hostruns_free(at);
    }
    found->count = kept;
}

void hostruns_search(const struct hostruns_list *list, struct hostruns_tree *tree,
                     const struct catalog *anchors, struct hazards *found)
{
    struct search search = {.list = list, .tree = tree, .found = found};
    for (size_t i = 0; i < anchors->count; i++) {
        const char *path = anchors->entries[i].path, *slash = strrchr(path, '/');
        const char *name = slash ? slash + 1 : path;
        if (*path != '/' && hostruns_list_is_anchor(list, name))
            start_at(&search, path, name);
    }
    text_set_free(&search.visited);
    put_in_order(found);
}

static int compare_path(const void *path, const void *hazard)
{
    return catalog_compare(path, ((const struct hazard *)hazard)->entry.path);
}

const struct hazard *hazards_find(const struct hazards *hazards, const char *path)
{
    return hazards->count ? bsearch(path, hazards->items, hazards->count, sizeof(*hazards->items),
                                    compare_path)
                          : NULL;
}

void hazards_free(struct hazards *hazards)
{
    for (size_t i = 0; i < hazards->count; i++)
        hostruns_free(&hazards->items[i]);
    free(hazards->items);
    *hazards = (struct hazards){0};
}
