#include "project/git/includes.h"

#include "base/files.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH_MAX = 10, /* of nested includes, as in git */
    FILES_MAX = 64
};

/* The conditions of includeIf that can hold here. A pattern follows each. */
#define IF_GIT_DIR "gitdir:"
#define IF_GIT_DIR_ANY_CASE "gitdir/i:"
#define IF_REMOTE_URL "hasconfig:remote.*.url:"

/* In git's patterns, a slash at the end stands for everything below. */
static bool pattern_matches(const char *pattern, const char *path, bool ignore_case)
{
    struct glob glob = {.pattern = pattern, .ignore_case = ignore_case};

    if (text_ends(pattern, "/"))
        return glob_match_prefix(&glob, path);
    return glob_match(&glob, path);
}

/* `folder` holds the file with the condition. */
static bool git_dir_matches(const struct git_includes *includes, const char *pattern,
                            const char *folder, bool ignore_case)
{
    /* "./" stands for that folder. Any other relative pattern matches at any depth. */
    autofree char *absolute = NULL;
    if (text_starts(pattern, "./"))
        absolute = path_join(folder, pattern + strlen("./"));
    else
        absolute = path_expand(pattern, includes->home, "/**");

    if (text_is(pattern, "~/") || text_is(pattern, "./"))
        return path_within(includes->git_dir, absolute);
    if (pattern_matches(absolute, includes->git_dir, ignore_case))
        return true;

    /* Git also tries the repository's path as the user typed it, which may lead through a link.
     * Only its real path is known here, so the links in the pattern are resolved instead. */
    autofree char *real = path_resolve(absolute, NULL);
    if (!real)
        return false;

    const char *trailing_slash = text_ends(absolute, "/") ? "/" : "";
    autofree char *resolved = xformat("%s%s", real, trailing_slash);
    return pattern_matches(resolved, includes->git_dir, ignore_case);
}

static bool any_remote_matches(const struct git_config *config, const char *pattern)
{
    for (size_t i = 0; i < config->count; i++) {
        const struct git_entry *entry = &config->items[i];
        bool is_url = fnmatch("remote.*.url", entry->key, 0) == 0;
        if (is_url && pattern_matches(pattern, entry->value, false))
            return true;
    }
    return false;
}

/* Whether git follows the include with this key, which stands in a file in `folder`. */
static bool condition_holds(const struct git_includes *includes, const char *key,
                            const char *folder)
{
    if (text_is(key, "include.path"))
        return true;

    autofree char *condition = git_key_subject(key);
    if (!includes->git_dir)
        return condition[0] == '\0';

    if (text_starts(condition, IF_GIT_DIR))
        return git_dir_matches(includes, condition + strlen(IF_GIT_DIR), folder, false);
    if (text_starts(condition, IF_GIT_DIR_ANY_CASE))
        return git_dir_matches(includes, condition + strlen(IF_GIT_DIR_ANY_CASE), folder, true);
    if (text_starts(condition, IF_REMOTE_URL))
        return any_remote_matches(includes->local, condition + strlen(IF_REMOTE_URL));
    return false;
}

static bool is_include(const struct git_entry *entry)
{
    static const char *const keys[] = {"include.path", "includeif.*.path", NULL};

    return git_key_matches(entry->key, keys) && entry->value[0] != '\0';
}

static void load_file(struct git_includes *includes, const char *path, int depth, bool dormant,
                      struct git_config *config);

/* Adds the entries of one file, and after each include those of the file that it names. */
static void add_entries(struct git_includes *includes, const char *path,
                        const struct git_config *parsed, int depth, bool dormant,
                        struct git_config *config)
{
    autofree char *folder = path_parent(path);

    for (size_t i = 0; i < parsed->count; i++) {
        const struct git_entry *entry = &parsed->items[i];
        git_config_add(config, entry->key, entry->value, dormant);
        if (!is_include(entry))
            continue;

        autofree char *included = path_expand(entry->value, includes->home, folder);
        bool is_active = !dormant && condition_holds(includes, entry->key, folder);
        load_file(includes, included, depth + 1, !is_active, config);
    }
}

static void load_file(struct git_includes *includes, const char *path, int depth, bool dormant,
                      struct git_config *config)
{
    if (depth > DEPTH_MAX || includes->files.count >= FILES_MAX)
        return;
    strv_add(&includes->files, path);

    autobuf struct buf text = {0};
    if (file_read_trusted(path, GIT_CONFIG_MAX, &text) < 0)
        return;

    /* In a malformed file, the entries before the fault still count. */
    autogitconfig struct git_config parsed = {0};
    git_config_parse(buf_text(&text), &parsed);
    add_entries(includes, path, &parsed, depth, dormant, config);
}

void git_includes_load(struct git_includes *includes, const char *path, struct git_config *config)
{
    load_file(includes, path, 0, false, config);
}

void git_includes_expand(struct git_includes *includes, const char *path,
                         const struct git_config *parsed, struct git_config *config)
{
    add_entries(includes, path, parsed, 0, false, config);
}

char *git_user_file(const char *home, const char *name)
{
    const char *config_home = getenv("XDG_CONFIG_HOME");
    if (config_home && config_home[0] == '/')
        return xformat("%s/git/%s", config_home, name);
    return xformat("%s/.config/git/%s", home, name);
}

void git_includes_load_global(struct git_includes *includes, struct git_config *config)
{
    const char *replacement = getenv("GIT_CONFIG_GLOBAL");
    if (replacement) {
        if (replacement[0] == '/')
            git_includes_load(includes, replacement, config);
        return;
    }

    autofree char *xdg_file = git_user_file(includes->home, "config");
    git_includes_load(includes, xdg_file, config);

    autofree char *home_file = path_join(includes->home, ".gitconfig");
    git_includes_load(includes, home_file, config);
}
