/* What git would obey, but no mount could cover as it did not exist at the start, is renamed. */
#include "project/git/guard.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "project/git/index.h"
#include "project/git/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HOOKS_MAX = 256
};

/* Returns the new name, or NULL. A box can take the plain name, and the folder's write bit. */
static char *rename_away(int dir, const char *name)
{
    autofree char *aside = xformat("%.200s.disarmed", name);
    struct stat info;
    uint32_t salt = 0;
    if (fstat(dir, &info) == 0 && (info.st_mode & S_IRWXU) != S_IRWXU)
        chmod(fd_path(dir).text, (info.st_mode & 07777) | S_IRWXU);
    if (renameat2(dir, name, dir, aside, RENAME_NOREPLACE) == 0)
        return TAKE(aside);
    if (errno == ENOENT || getrandom(&salt, sizeof(salt), 0) < 0)
        return NULL;
    autofree char *salted = xformat("%s-%08x", aside, salt);
    return renameat(dir, name, dir, salted) == 0 ? TAKE(salted) : NULL;
}

static bool disarm(struct git_guard *guard, const char *path)
{
    autofree char *folder = path_parent(path);
    autoclose int dir = file_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
    autofree char *aside = dir < 0 ? NULL : rename_away(dir, path_name(path));
    if (aside)
        git_guard_tell(guard,
                       "git: %s appeared while a box ran, and could make git run programs on the "
                       "host, so it is now %s; if it is yours, rename it back while no box runs",
                       path, aside);
    else if (errno != ENOENT)
        git_guard_tell(guard, "git: cannot check or rename %s (%s); look at it before you run git",
                       path, strerror(errno));
    return aside != NULL;
}

/* Nothing, or a folder with no more than git's samples. */
static bool is_harmless(const char *path)
{
    autoclose int dir = dir_open(AT_FDCWD, path);
    autostrv struct strv names = {0};
    if (dir < 0)
        return errno == ENOENT || (errno == ENOTDIR && !git_has(path, ""));
    if (dir_list(dir, HOOKS_MAX, &names) < 0)
        return false;
    strv_each (name, &names)
        if (!text_ends(name, ".sample"))
            return false;
    return true;
}

/* Whether a config is missing or inert. `inert` gets the part that is. */
static bool sift(const struct git_guard *guard, const char *path, const char *base,
                 struct buf *inert)
{
    struct git_reach reach = {base, &guard->hostile, &guard->guarded};
    autobuf struct buf text = {0};
    autogitconfig struct git_config config = {0};
    if (git_config_read(AT_FDCWD, path, &text) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    bool all = git_config_parse(buf_text(&text), &config);
    for (const struct git_entry *at = config.items; at < config.items + config.count; at++) {
        /* A submodule's folder names its work tree. */
        autofree char *folder = path_parent(path), *named = path_expand(at->value, "/", folder);
        autofree char *work = path_clean(named);
        if (git_setting_is_inert(at->key, at->value, &config, &reach) ||
            (text_is(at->key, "core.worktree") && text_is(work, base)))
            git_config_append(inert, at->key, at->value);
        else
            all = false;
    }
    return all;
}

static void check_path(struct git_guard *guard, const char *path, bool is_config)
{
    autobuf struct buf inert = {0};
    autostrv struct strv links = {0};
    if (is_config ? sift(guard, path, json_string(guard->orders, "project", "/"), &inert)
                  : is_harmless(path))
        return;
    /* The path had no links at the start. */
    free(path_resolve(path, &links));
    const char *culprit = links.count ? links.items[0] : path;
    if (path_within_any(culprit, &guard->writable))
        disarm(guard, culprit);
}

void git_disarm_absent(struct git_guard *guard)
{
    autostrv struct strv paths = {0}, configs = {0};
    json_strings(guard->orders, "absent", &paths);
    json_strings(guard->orders, "absent_configs", &configs);
    strv_each (path, &paths)
        check_path(guard, path, false);
    strv_each (path, &configs)
        check_path(guard, path, true);
}

static void check_new_repo(struct git_guard *guard, const struct git_repo *repo)
{
    autofree char *config = path_join(repo->dir, "config"), *hooks = path_join(repo->dir, "hooks"),
                  *common = path_join(repo->dir, "commondir"),
                  *own = path_join(repo->dir, "config.worktree");
    autobuf struct buf inert = {0};
    check_path(guard, own, true);
    if (!text_is(repo->common, repo->dir)) {
        autofree char *named = git_read_pointer(common, "", NULL);
        if (text_is(named, repo->common))
            return;
    }
    check_path(guard, common, false);
    check_path(guard, hooks, false);
    if (sift(guard, config, repo->work ? repo->work : repo->dir, &inert) || !disarm(guard, config))
        return;
    autoclose int fd = file_open(AT_FDCWD, config, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (fd >= 0 && io_write_all(fd, buf_text(&inert), inert.len) == 0)
        git_guard_tell(guard, "git: %s keeps the settings that can run nothing", config);
}

static bool changed_since(const char *dir, const char *name, int64_t time)
{
    autofree char *path = path_join(dir, name);
    struct stat info;
    return lstat(path, &info) == 0 && info.st_ctime >= time;
}

static void tell_unchecked(struct git_guard *guard, const char *path)
{
    git_guard_tell(guard, "git: cannot check %s; look at it before you run git", path);
}

/* Whether a work tree's repository may be the box's work. A closed one tells nothing. */
static bool is_fresh(const char *work, int64_t started)
{
    static const char *const telling[] = {".git/config", ".git/hooks", ".git/commondir"};
    autofree char *entry = path_join(work, ".git");
    struct stat info;
    if (lstat(entry, &info) < 0)
        return errno == EACCES;
    bool is_open_folder = S_ISDIR(info.st_mode) && git_has(entry, ".");
    bool fresh = !is_open_folder && info.st_ctime >= started;
    for (size_t i = 0; i < COUNT(telling); i++)
        fresh |= changed_since(work, telling[i], started);
    return fresh;
}

/* `git status` enters each repository that the index names, whatever .gitmodules says, and however
 * long ago it was staged. */
static void add_embedded(struct git_guard *guard, struct git_survey *survey,
                         const struct git_repo *repo, int64_t started)
{
    autostrv struct strv paths = {0};
    autofree char *index = path_join(repo->dir, "index");
    if (!git_index_submodules(repo->dir, git_repo_is_sha256(repo), &paths))
        tell_unchecked(guard, index);
    strv_each (path, &paths) {
        autofree char *work = path_join(repo->work, path);
        if (!is_fresh(work, started))
            continue;
        autoclose int direct = file_open(AT_FDCWD, work, O_PATH, 0);
        if (direct >= 0 || errno == EACCES)
            git_survey_work(survey, work);
    }
}

/* A box can write to more than is surveyed, such as its home. */
static void disarm_strays(struct git_guard *guard, const struct git_survey *survey)
{
    autostrv struct strv known = {0};
    json_strings(guard->orders, "signposts", &known);
    /* An older release's note does not tell which are new. */
    if (!json_get(guard->orders, "signposts"))
        return;
    strv_each (path, &survey->strays)
        if (!strv_has(&known, path) && path_within_any(path, &guard->writable))
            disarm(guard, path);
}

void git_disarm_new_repos(struct git_guard *guard)
{
    const char *project = json_string(guard->orders, "project", NULL);
    int64_t started = json_int(guard->orders, "started", 0);
    autosurvey struct git_survey survey = {0};
    autostrv struct strv known = {0};
    if (!project)
        return;
    json_strings(guard->orders, "known", &known);
    strv_extend(&survey.writable, &guard->writable);
    git_survey_work(&survey, project);
    /* Git turns to the folder itself when its `.git` is broken. */
    git_survey_bare(&survey, project);
    for (size_t i = 0; i < survey.count; i++) {
        const struct git_repo *repo = survey.repos[i];
        if (!path_within_any(repo->dir, &guard->writable))
            continue;
        if (repo->work)
            add_embedded(guard, &survey, repo, started);
        if (!strv_has(&known, repo->dir))
            check_new_repo(guard, repo);
    }
    disarm_strays(guard, &survey);
    strv_each (path, &survey.unexamined)
        if (changed_since(path, "", started))
            tell_unchecked(guard, path);
}
