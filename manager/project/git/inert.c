#include "project/git/inert.h"

#include "base/path.h"
#include "base/text.h"
#include "project/git/layout.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

enum {
    VALUE_MAX = 1024
};

enum kind {
    KIND_URL,
    KIND_REFSPEC,
    KIND_REF,
    KIND_REMOTE,
    KIND_WORD
};

static const struct traveller {
    const char *pattern;
    enum kind kind;
} travellers[] = {
    {"remote.?*.url", KIND_URL},           {"remote.?*.fetch", KIND_REFSPEC},
    {"remote.?*.tagopt", KIND_WORD},       {"remote.?*.prune", KIND_WORD},
    {"branch.?*.remote", KIND_REMOTE},     {"branch.?*.merge", KIND_REF},
    {"branch.?*.pushremote", KIND_REMOTE}, {"branch.?*.rebase", KIND_WORD},
    {"submodule.?*.url", KIND_URL},        {"submodule.?*.active", KIND_WORD},
    {"core.sparsecheckout", KIND_WORD},    {"core.sparsecheckoutcone", KIND_WORD},
};

// clang-format off
static const char *const preferences[] = {
    "user.name", "user.email", "user.useconfigonly", "author.name", "author.email",
    "committer.name", "committer.email", "init.defaultbranch", "core.autocrlf", "core.eol",
    "core.safecrlf", "core.whitespace", "core.quotepath", "core.abbrev", "core.commentchar",
    "color.*", "advice.*", "column.*", "status.*", "i18n.*", "rerere.*", "grep.*", "log.date",
    "log.decorate", "log.follow", "format.pretty", "format.signoff", "pull.rebase", "pull.ff",
    "push.default", "push.autosetupremote", "push.followtags", "fetch.prune", "fetch.prunetags",
    "merge.ff", "merge.conflictstyle", "merge.log", "rebase.autosquash", "rebase.autostash",
    "rebase.updaterefs", "diff.algorithm", "diff.renames", "diff.colormoved", "diff.submodule",
    "diff.mnemonicprefix", "commit.verbose", "commit.cleanup", "branch.sort", "tag.sort",
    "branch.autosetupmerge", "branch.autosetuprebase", "submodule.recurse", NULL};

static const char *const structure[] = {
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
    "core.ignorecase", "core.symlinks", "core.precomposeunicode", "core.sharedrepository",
    "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "index.version",
    "extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig",
    "extensions.relativeworktrees", "remote.?*.promisor", "remote.?*.partialclonefilter",
    "submodule.active", "lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify",
    "gc.auto", "branch.?*.description",
    "branch.?*.vscode-merge-base", NULL};
// clang-format on

/* Letters, digits, anything beyond ASCII, and the punctuation given. */
static bool is_made_of(const char *text, const char *punctuation)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !(*at & 0x80) && !strchr(punctuation, *at))
            return false;
    return *text && strlen(text) <= VALUE_MAX;
}

static bool is_name(const char *text, const char *punctuation)
{
    return is_made_of(text, punctuation) && !strchr("-/", *text) && !strstr(text, "..");
}

static bool path_is_inert(const char *path, const struct git_reach *reach)
{
    autostrv struct strv links = {0};
    autofree char *whole = *path == '/' ? xstrdup(path) : path_join(reach->base, path);
    autofree char *real = git_resolve(whole, &links);
    struct stat info;
    if (!is_made_of(path, "/._-+@ ,=") || *path == '-' || !real || stat(real, &info) < 0 ||
        !S_ISDIR(info.st_mode))
        return false;
    /* After a name, `..` depends on what a box later makes of that name. */
    if (strstr(path + strspn(path, "./"), "/.."))
        return false;
    strv_each (link, &links)
        if (path_within_any(link, reach->writable))
            return false;
    /* Git tries this name too, and a box can break the repository that has the plain one. */
    autofree char *suffixed = xformat("%s.git", real);
    if (path_within_any(suffixed, reach->writable) && !strv_has(reach->guarded, suffixed))
        return false;
    return !path_within_any(real, reach->writable) || strv_has(reach->guarded, real);
}

bool git_url_is_inert(const char *url, const struct git_reach *reach)
{
    if (text_starts(url, "file:///"))
        return path_is_inert(url + strlen("file://"), reach);
    const char *colon = strchr(url, ':');
    if (!colon || memchr(url, '/', (size_t)(colon - url)))
        return path_is_inert(url, reach);
    bool has_scheme = text_starts(url, "https://") || text_starts(url, "ssh://");
    if (!is_made_of(url, "/._-+@:~") || (!has_scheme && strstr(url, "://")) || strstr(url, "::") ||
        strstr(url, "@-") || strstr(url, ":-"))
        return false;
    return isalnum((unsigned char)*(has_scheme ? colon + strlen("://") : url));
}

/* A fetch may only write where the user keeps no work. */
static bool is_refspec(const char *value)
{
    const char *source = value + (*value == '+' || *value == '^'), *colon = strchr(source, ':');
    return is_name(source, "/._-+@#*:") &&
           (!colon || (text_starts(colon, ":refs/remotes/") && !strchr(colon + 1, ':')));
}

static bool has_remote(const struct git_config *config, const char *name)
{
    autofree char *key = xformat("remote.%s.url", name);
    return git_config_get(config, key) != NULL;
}

static const struct traveller *find_traveller(const char *key)
{
    autofree char *subject = git_key_subject(key);
    for (size_t i = 0; i < COUNT(travellers); i++)
        if (fnmatch(travellers[i].pattern, key, 0) == 0)
            return text_starts(key, "core.") || is_name(subject, "/._-+@#,=() ") ? &travellers[i]
                                                                                 : NULL;
    return NULL;
}

bool git_key_travels(const char *key)
{
    return find_traveller(key) != NULL;
}

bool git_setting_travels(const char *key, const char *value, const struct git_config *config,
                         const struct git_reach *reach)
{
    static const char *const words[] = {"true", "false", "merges", "--tags", "--no-tags", NULL};
    const struct traveller *traveller = find_traveller(key);
    autofree char *subject = git_key_subject(key);
    if (!traveller)
        return false;
    if (traveller->kind == KIND_URL)
        return git_url_is_inert(value, reach);
    if (text_starts(key, "remote.") && !has_remote(config, subject))
        return false;
    switch (traveller->kind) {
    case KIND_REFSPEC:
        return is_refspec(value);
    case KIND_REF:
        return text_starts(value, "refs/") && is_name(value, "/._-+@#,=()");
    case KIND_REMOTE:
        return text_is(value, ".") || has_remote(config, value);
    default:
        return git_key_matches(value, words);
    }
}

bool git_setting_is_preference(const char *key, const char *value)
{
    /* Without these, git would stage large files whole. A shell alias may hold anything. */
    static const char *const run_inside[] = {"filter.lfs.*", "alias.*", NULL};
    return git_key_matches(key, preferences) ||
           (git_key_matches(key, run_inside) && *value != '!' && !strstr(value, "-c "));
}

bool git_key_is_structural(const char *key)
{
    return git_key_matches(key, structure);
}

bool git_setting_is_inert(const char *key, const char *value, const struct git_config *config,
                          const struct git_reach *reach)
{
    static const char *const signing[] = {"commit.gpgsign", "tag.gpgsign", NULL};
    return git_key_matches(key, preferences) || git_key_matches(key, structure) ||
           git_key_matches(key, signing) || git_setting_travels(key, value, config, reach);
}

void git_risky_changes(const struct git_config *before, const struct git_config *now,
                       const struct git_reach *reach, struct strv *risky)
{
    autostrv struct strv keys = {0};
    git_config_changes(before, now, &keys);
    for (const struct git_entry *at = now->items; at < now->items + now->count; at++)
        if (strv_has(&keys, at->key) &&
            (!git_setting_is_inert(at->key, at->value, now, reach) ||
             (text_ends(at->key, ".url") && git_config_get(before, at->key))))
            strv_add_unique(risky, at->key);
}
