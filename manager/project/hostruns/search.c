/* The upper half of a search: where it starts, and where globs and git's files lead it. The
 * follow_* functions are mutually recursive, since a file that git reads can name further files. */
#include "project/hostruns/search.h"

#include "base/path.h"
#include "base/text.h"
#include "project/git/config.h"
#include "project/hostruns/git_programs.h"
#include "project/hostruns/search_path.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DEPTH_MAX = 300
};

#define WHY_HOOK "git runs it"
#define WHY_CONFIG "git runs what it names"
#define WHY_PROGRAM "a git setting runs it"
#define WHY_DISARMED "box has disarmed it, because git would have obeyed it"
#define WHY_POINTER "it leads git to other hooks and settings"

static void follow(struct search *search, const char *dir, const char *path, const char *glob,
                   struct search_goal goal);

/* Returns true the first time that it sees a key. It takes ownership of the key. */
static bool is_first_visit(struct search *search, char *key)
{
    return text_set_add_owned(&search->visited, key);
}

static bool read_file(const struct search *search, const struct entry *entry, struct buf *out)
{
    return search->view->read(search->view->context, entry, out);
}

/* Returns a copy of a path from a git config, with a leading `~` expanded as git does. */
static char *expand_home(const struct search *search, const char *value)
{
    if (value[0] != '~')
        return xstrdup(value);

    const char *home = json_string(search->list->json, "home", "/");
    return path_expand(value, home, "/");
}

/* Finds the hooks in the directory that a value of core.hooksPath names. */
static void follow_hooks_path(struct search *search, const char *value, struct search_goal goal)
{
    autofree char *path = expand_home(search, value);
    if (path[0] == '\0')
        return;

    goal.kind = HOSTRUNS_PLAIN;
    goal.why = WHY_HOOK;
    goal.rule = NULL;

    autoresolved struct resolved_path hooks = {0};
    if (!search_resolve(search, goal.work_tree, path, goal, &hooks))
        return;
    if (hooks.last_link)
        goal.cause = hooks.last_link;

    /* In a directory of their own, all files count, since a hook may call the others. */
    bool holds_work_tree = hooks.path[0] == '\0' || path_within(goal.work_tree, hooks.path);
    if (!holds_work_tree) {
        follow(search, hooks.path, "", "**", goal);
        return;
    }

    /* Among a project's other files, only those with the name of a hook count. */
    strv_each (name, &search->list->hook_names)
        follow(search, hooks.path, "", name, goal);
}

/* Finds the files among the paths from git_programs_find. */
static void follow_programs(struct search *search, const struct strv *paths,
                            struct search_goal goal)
{
    goal.kind = HOSTRUNS_PLAIN;
    goal.why = WHY_PROGRAM;
    goal.rule = NULL;

    strv_each (written, paths) {
        autofree char *path = expand_home(search, written);
        follow(search, goal.work_tree, path, "", goal);
    }
}

/* Follows the hooks paths, the programs and the includes in a git config file. */
static void follow_git_config(struct search *search, const struct entry *file,
                              struct search_goal goal)
{
    static const char *const include_keys[] = {"include.path", "includeif.*.path", NULL};

    if (!is_first_visit(search, xformat("config %s//%s", file->path, goal.work_tree)))
        return;

    autobuf struct buf text = {0};
    if (!read_file(search, file, &text))
        return;

    autogitconfig struct git_config config = {0};
    git_config_parse(buf_text(&text), &config);

    autofree char *dir = search_parent_of(file->path);
    goal.cause = file->path;
    for (size_t i = 0; i < config.count; i++) {
        const struct git_entry *setting = &config.items[i];

        if (text_is(setting->key, "core.hookspath")) {
            follow_hooks_path(search, setting->value, goal);
        } else if (git_key_matches(setting->key, include_keys)) {
            autofree char *included = expand_home(search, setting->value);
            follow(search, dir, included, "", goal);
        }
    }

    autostrv struct strv programs = {0};
    git_programs_find(&config, &programs);
    follow_programs(search, &programs, goal);
}

/* Finds what git obeys in one git directory. */
static void follow_git_dir(struct search *search, const char *dir, struct search_goal goal)
{
    static const struct git_dir_part {
        const char *path;
        const char *glob;
        const char *why;
        enum hostruns_kind kind;
    } parts[] = {
        {"config", "", WHY_CONFIG, HOSTRUNS_GIT_CONFIG},
        {"config.worktree", "", WHY_CONFIG, HOSTRUNS_GIT_CONFIG},
        {"commondir", "", WHY_POINTER, HOSTRUNS_GIT_COMMONDIR},
        {"hooks", "**", WHY_HOOK, HOSTRUNS_PLAIN},
    };

    if (!is_first_visit(search, xformat("git %s//%s", dir, goal.work_tree)))
        return;

    goal.rule = NULL;
    for (size_t i = 0; i < COUNT(parts); i++) {
        goal.kind = parts[i].kind;
        goal.why = parts[i].why;
        follow(search, dir, parts[i].path, parts[i].glob, goal);
    }

    /* A relative core.hooksPath in the user's global configuration applies to every repository. */
    strv_each (value, &search->list->hooks_paths)
        follow_hooks_path(search, value, goal);
    follow_programs(search, &search->list->programs, goal);
}

/* Follows a `.git` or `commondir` file to the git directory that it names. */
static void follow_git_pointer(struct search *search, const struct entry *file,
                               struct search_goal goal)
{
    if (!is_first_visit(search, xformat("pointer %s//%s", file->path, goal.work_tree)))
        return;

    autobuf struct buf text = {0};
    if (!read_file(search, file, &text))
        return;

    const char *prefix = goal.kind == HOSTRUNS_GIT_POINTER ? "gitdir: " : "";
    if (!text_starts(buf_text(&text), prefix))
        return;
    while (text.len > 0 && strchr("\r\n", text.data[text.len - 1]))
        buf_truncate(&text, text.len - 1);

    autofree char *dir = search_parent_of(file->path);
    goal.cause = file->path;
    follow(search, dir, buf_text(&text) + strlen(prefix), "", goal);
}

static bool is_matched_by_double_star(const char *name, struct search_goal goal)
{
    /* Git does not run its sample hooks. A nested repository is an anchor of its own. */
    bool is_sample_hook = !goal.rule && text_ends(name, ".sample");

    return !is_sample_hook && !text_is(name, ".git");
}

/* Follows each entry of a directory that the first component of a glob matches. `**` only occurs as
 * the last component. This does not use base/glob.h, since each match may be a symlink. */
static void follow_glob(struct search *search, const char *dir, const char *glob,
                        struct search_goal goal)
{
    autofree char *first = xstrndup(glob, strcspn(glob, "/"));
    const char *rest = glob + strlen(first);
    if (*rest == '/')
        rest++;

    /* A plain name needs no listing. */
    if (!strpbrk(first, "*?[\\")) {
        follow(search, dir, first, rest, goal);
        return;
    }

    if (!is_first_visit(search, xformat("%p %s//%s", (void *)goal.rule, dir, glob)))
        return;

    autostrv struct strv names = {0};
    search->view->list(search->view->context, dir, &names);
    strv_each (name, &names) {
        if (text_is(first, "**")) {
            if (is_matched_by_double_star(name, goal))
                follow(search, dir, name, glob, goal);
        } else if (fnmatch(first, name, 0) == 0) {
            follow(search, dir, name, rest, goal);
        }
    }
}

/* Goes on from the entry that a path has led to. `glob` is what remains to be matched below it. */
static void follow_entry(struct search *search, const struct entry *entry, const char *glob,
                         struct search_goal goal)
{
    bool seeks_git_dir = goal.kind == HOSTRUNS_GIT_POINTER || goal.kind == HOSTRUNS_GIT_COMMONDIR;

    if (S_ISDIR(entry->mode)) {
        if (seeks_git_dir)
            follow_git_dir(search, entry->path, goal);
        else if (glob[0] != '\0')
            follow_glob(search, entry->path, glob, goal);
        return;
    }

    /* A file only matches at the end of the glob. */
    if (glob[0] != '\0' && !text_is(glob, "**"))
        return;

    search_add_file(search, entry, goal);
    if (seeks_git_dir)
        follow_git_pointer(search, entry, goal);
    else if (goal.kind == HOSTRUNS_GIT_CONFIG)
        follow_git_config(search, entry, goal);
}

/* Goes from `dir` along the literal `path`, and from there to everything that `glob` matches.
 * Either of the two may be empty. */
static void follow(struct search *search, const char *dir, const char *path, const char *glob,
                   struct search_goal goal)
{
    if (search->depth == DEPTH_MAX) {
        search->found->is_cut = true;
        return;
    }

    autoresolved struct resolved_path resolved = {0};
    if (!search_resolve(search, dir, path, goal, &resolved))
        return;
    if (resolved.last_link)
        goal.cause = resolved.last_link;

    search->depth++;
    follow_entry(search, &resolved.entry, glob, goal);
    search->depth--;
}

static bool has_entry(struct search *search, const char *dir, const char *name)
{
    autofree char *path = path_join(dir, name);
    struct entry ignored;

    return search_get_entry(search, path, &ignored);
}

/* For a directory with a HEAD in it. Git takes any such directory for a repository if it also has
 * one of these two entries, whatever its name is. */
static bool is_bare_repository(struct search *search, const char *dir)
{
    /* A `.git` is an anchor of its own. */
    if (text_is(path_name(dir), ".git"))
        return false;

    if (has_entry(search, dir, "objects"))
        return true;
    return has_entry(search, dir, "commondir");
}

static bool is_inside_package(const struct hostruns_list *list, const char *dir)
{
    autostrv struct strv components = {0};
    strv_split(&components, dir, '/');

    strv_each (name, &list->packages) {
        if (strv_has(&components, name))
            return true;
    }
    return false;
}

static void search_from_anchor(struct search *search, const char *path, const char *name)
{
    autofree char *dir = search_parent_of(path);

    struct search_goal git = {.kind = HOSTRUNS_GIT_POINTER, .why = WHY_POINTER, .work_tree = dir};
    if (text_is(name, ".git"))
        follow(search, dir, name, "", git);
    else if (text_is(name, "HEAD") && is_bare_repository(search, dir))
        follow_git_dir(search, dir, git);

    struct search_goal disarmed = {.kind = HOSTRUNS_PLAIN, .why = WHY_DISARMED};
    if (hostruns_is_disarmed_name(name))
        follow(search, dir, name, "**", disarmed);

    const struct hostruns_rule *rule = hostruns_list_match(search->list, name, NULL);
    while (rule) {
        struct search_goal listed = {.kind = HOSTRUNS_PLAIN, .why = rule->why, .rule = rule};
        listed.is_in_package = !rule->in_packages && is_inside_package(search->list, dir);
        follow(search, dir, name, rule->rest, listed);

        rule = hostruns_list_match(search->list, name, rule);
    }
}

void hostruns_search(const struct hostruns_list *list, const struct hostruns_view *view,
                     const struct catalog *anchors, struct hostruns_file_set *found)
{
    struct search search = {.list = list, .view = view, .found = found};

    for (size_t i = 0; i < anchors->count; i++) {
        const char *path = anchors->entries[i].path;
        const char *name = path_name(path);

        bool is_in_project = path[0] != '/';
        if (is_in_project && hostruns_list_is_anchor(list, name))
            search_from_anchor(&search, path, name);
    }

    text_set_free(&search.visited);
    hostruns_file_set_sort(found);
}
