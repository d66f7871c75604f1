#include "project/git/includes.h"

#include "base/files.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH_MAX = 10, /* git's own */
    FILES_MAX = 64
};

/* In git's patterns, a slash at the end stands for everything below. */
static bool pattern_matches(const char *pattern, const char *path, int flags)
{
    struct glob glob = {.pattern = pattern, .ignore_case = flags & FNM_CASEFOLD};

    if (text_ends(pattern, "/"))
        return glob_match_prefix(&glob, path);
    return glob_match(&glob, path);
}

static bool folder_matches(const struct git_includes *includes, const char *pattern,
                           const char *folder, int flags)
{
    autofree char *whole = text_starts(pattern, "./") ? path_join(folder, pattern + 2)
                                                      : path_expand(pattern, includes->home, "/**");
    if (text_is(pattern, "~/") || text_is(pattern, "./"))
        return path_within(includes->git_dir, whole);
    /* Git also tries the path as the user typed it, which may lead through a link. */
    autofree char *real = path_resolve(whole, NULL);
    autofree char *resolved = real ? xformat("%s%s", real, text_ends(whole, "/") ? "/" : "") : NULL;
    return pattern_matches(whole, includes->git_dir, flags) ||
           (resolved && pattern_matches(resolved, includes->git_dir, flags));
}

static bool holds(const struct git_includes *includes, const char *key, const char *folder)
{
    static const char remote[] = "hasconfig:remote.*.url:";
    autofree char *condition = git_key_subject(key);
    if (text_is(key, "include.path") || !includes->git_dir)
        return !*condition;
    if (text_starts(condition, "gitdir:") || text_starts(condition, "gitdir/i:"))
        return folder_matches(includes, strchr(condition, ':') + 1, folder,
                              text_starts(condition, "gitdir/i:") ? FNM_CASEFOLD : 0);
    for (size_t i = 0; text_starts(condition, remote) && i < includes->local->count; i++) {
        const struct git_entry *entry = &includes->local->items[i];
        if (fnmatch("remote.*.url", entry->key, 0) == 0 &&
            pattern_matches(condition + strlen(remote), entry->value, 0))
            return true;
    }
    return false;
}

static void load(struct git_includes *includes, const char *path, int depth, bool dormant,
                 struct git_config *config);

static void expand(struct git_includes *includes, const char *path, const struct git_config *parsed,
                   int depth, bool dormant, struct git_config *config)
{
    static const char *const including[] = {"include.path", "includeif.*.path", NULL};
    autofree char *folder = path_parent(path);
    for (size_t i = 0; i < parsed->count; i++) {
        const struct git_entry *entry = &parsed->items[i];
        git_config_add(config, entry->key, entry->value, dormant);
        if (!git_key_matches(entry->key, including) || !*entry->value)
            continue;
        autofree char *next = path_expand(entry->value, includes->home, folder);
        load(includes, next, depth + 1, dormant || !holds(includes, entry->key, folder), config);
    }
}

static void load(struct git_includes *includes, const char *path, int depth, bool dormant,
                 struct git_config *config)
{
    autobuf struct buf text = {0};
    autogitconfig struct git_config parsed = {0};
    if (depth > DEPTH_MAX || includes->files.count >= FILES_MAX)
        return;
    strv_add(&includes->files, path);
    if (file_read_trusted(path, GIT_CONFIG_MAX, &text) < 0)
        return;
    git_config_parse(buf_text(&text), &parsed);
    expand(includes, path, &parsed, depth, dormant, config);
}

void git_includes_load(struct git_includes *includes, const char *path, struct git_config *config)
{
    load(includes, path, 0, false, config);
}

void git_includes_expand(struct git_includes *includes, const char *path,
                         const struct git_config *parsed, struct git_config *config)
{
    expand(includes, path, parsed, 0, false, config);
}

char *git_user_file(const char *home, const char *name)
{
    const char *folder = getenv("XDG_CONFIG_HOME");
    return folder && *folder == '/' ? xformat("%s/git/%s", folder, name)
                                    : xformat("%s/.config/git/%s", home, name);
}

void git_includes_load_global(struct git_includes *includes, struct git_config *config)
{
    const char *named = getenv("GIT_CONFIG_GLOBAL");
    autofree char *first = git_user_file(includes->home, "config");
    autofree char *second = path_join(includes->home, ".gitconfig");
    if (!named) {
        git_includes_load(includes, first, config);
        git_includes_load(includes, second, config);
    } else if (*named == '/') {
        git_includes_load(includes, named, config);
    }
}
