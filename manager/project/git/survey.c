#include "project/git/survey.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEPS_MAX = 8192,
    NAME_DEPTH_MAX = 16 /* of a submodule's name */
};

static void add_dir(struct git_survey *survey, const char *dir, const char *work);

bool git_has(const char *dir, const char *name)
{
    autofree char *path = path_join(dir, name);
    struct stat info;
    return lstat(path, &info) == 0;
}

bool git_repo_is_sha256(const struct git_repo *repo)
{
    return text_is(git_config_get(&repo->config, "extensions.objectformat"), "sha256");
}

char *git_resolve(const char *path, struct strv *links)
{
    autostrv struct strv followed = {0};
    autofree char *real = path_resolve(path, &followed);
    bool varies = false;
    strv_each (link, &followed) {
        varies |= path_within(link, "/proc");
        if (links)
            strv_add_unique(links, link);
    }
    return varies ? NULL : TAKE(real);
}

static char *resolve_from(const char *folder, const char *path, struct strv *links)
{
    autofree char *whole = *path == '/' ? xstrdup(path) : path_join(folder, path);
    return strlen(whole) < PATH_MAX ? git_resolve(whole, links) : NULL;
}

char *git_read_pointer(const char *file, const char *prefix, struct strv *links)
{
    autobuf struct buf text = {0};
    if (git_config_read(AT_FDCWD, file, &text) < 0 || !text_starts(buf_text(&text), prefix))
        return NULL;
    while (text.len && strchr("\r\n", text.data[text.len - 1]))
        buf_truncate(&text, text.len - 1);
    autofree char *folder = path_parent(file);
    return text.len > strlen(prefix) ? resolve_from(folder, text.data + strlen(prefix), links)
                                     : NULL;
}

char *git_common_dir(const char *dir)
{
    autofree char *parent = path_parent(dir), *above = path_parent(parent);
    bool linked = text_is(path_name(parent), "worktrees") && git_has(above, "config") &&
                  git_has(dir, "commondir");
    return linked ? TAKE(above) : xstrdup(dir);
}

/* Notes the outermost folder on the way to a path that its mode keeps closed. */
static void note_closed(struct git_survey *survey, const char *path)
{
    autofree char *at = xstrdup(path);
    struct stat info;
    while (lstat(at, &info) < 0 && strchr(at + 1, '/'))
        *strrchr(at, '/') = '\0';
    if (path_within_any(at, &survey->writable))
        strv_add_unique(&survey->unexamined, at);
}

static void list_folder(struct git_survey *survey, const char *path, struct strv *names)
{
    autoclose int dir = dir_open(AT_FDCWD, path);
    if (dir < 0 && (errno == ENOENT || errno == ENOTDIR))
        return;
    if (dir >= 0 && survey->steps < STEPS_MAX && faccessat(dir, ".", X_OK, 0) == 0 &&
        dir_list(dir, GIT_REPOS_MAX, names) == 0)
        survey->steps += names->count;
    else
        note_closed(survey, path);
}

static const struct git_repo *find_repo(const struct git_survey *survey, const char *dir)
{
    for (size_t i = 0; i < survey->count; i++)
        if (text_is(survey->repos[i]->dir, dir))
            return survey->repos[i];
    return NULL;
}

/* A submodule's name may have slashes, and a box can make any folder on the way look like a
 * repository. So the search goes on inside each, but for the large folders that git keeps there. */
static void add_modules(struct git_survey *survey, const char *folder, int depth)
{
    static const char *const gits_own[] = {"objects", "refs",      "logs",     "hooks", "lfs",
                                           "modules", "worktrees", "rr-cache", NULL};
    autostrv struct strv names = {0};
    bool in_repo = find_repo(survey, folder) != NULL;
    if (depth > NAME_DEPTH_MAX)
        note_closed(survey, folder);
    else
        list_folder(survey, folder, &names);
    strv_each (name, &names) {
        autofree char *path = path_join(folder, name);
        if (git_has(path, "config") && !git_has(path, "config/."))
            add_dir(survey, path, NULL);
        if (!in_repo || !git_key_matches(name, gits_own))
            add_modules(survey, path, depth + 1);
    }
}

/* A box's own worktree has a path that only exists inside, where the host's git never goes. */
static bool was_made_inside(const char *pointer)
{
    return (path_within(pointer, "/work") || path_within(pointer, "/box")) && !git_has(pointer, "");
}

static void add_worktrees(struct git_survey *survey, const char *common)
{
    autofree char *folder = path_join(common, "worktrees");
    autostrv struct strv names = {0};
    list_folder(survey, folder, &names);
    strv_each (name, &names) {
        autofree char *dir = path_join(folder, name), *file = path_join(dir, "gitdir");
        autofree char *pointer = git_read_pointer(file, "", NULL);
        autofree char *work = pointer ? path_parent(pointer) : NULL;
        if (work && path_within_any(work, &survey->writable))
            git_survey_work(survey, work);
        if (!find_repo(survey, dir) && !(pointer && was_made_inside(pointer)))
            strv_add(&survey->siblings, dir);
    }
}

static void add_work_at(struct git_survey *survey, const char *folder, const char *path)
{
    autofree char *work = resolve_from(folder, path, NULL);
    if (work && path_within_any(work, &survey->writable))
        git_survey_work(survey, work);
}

static void add_listed_submodules(struct git_survey *survey, const char *work)
{
    autofree char *file = path_join(work, ".gitmodules");
    autobuf struct buf text = {0};
    autogitconfig struct git_config listed = {0};
    if (git_config_read(AT_FDCWD, file, &text) == 0)
        git_config_parse(buf_text(&text), &listed);
    for (size_t i = 0; i < listed.count; i++)
        if (fnmatch("submodule.*.path", listed.items[i].key, 0) == 0 &&
            ++survey->listed < STEPS_MAX)
            add_work_at(survey, work, listed.items[i].value);
}

static struct git_repo *new_repo(struct git_survey *survey, const char *dir)
{
    struct stat info;
    autoclose int fd = file_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);
    if (fd < 0 && errno != EACCES)
        return NULL;
    if (fd < 0 || survey->count == GIT_REPOS_MAX || fstatat(fd, ".", &info, 0) < 0) {
        note_closed(survey, dir);
        return NULL;
    }
    struct git_repo *repo = survey->repos[survey->count++] = xalloc(sizeof(*repo));
    repo->dir = xstrdup(dir);
    repo->common = git_common_dir(dir);
    autofree char *file = path_join(repo->common, "config");
    repo->config_is_plain = git_config_read(AT_FDCWD, file, &repo->text) == 0 &&
                            git_config_parse(buf_text(&repo->text), &repo->config);
    return repo;
}

static void add_dir(struct git_survey *survey, const char *dir, const char *work)
{
    struct git_repo *repo = (struct git_repo *)find_repo(survey, dir);
    bool is_new = !repo;
    if (!path_within_any(dir, &survey->writable) || (is_new && !(repo = new_repo(survey, dir))))
        return;
    bool has_new_work = work && !repo->work;
    if (has_new_work)
        repo->work = xstrdup(work);
    if (is_new) {
        autofree char *modules = path_join(dir, "modules");
        const char *named = git_config_get(&repo->config, "core.worktree");
        if (!text_is(repo->common, dir)) {
            add_dir(survey, repo->common, NULL);
        } else {
            if (named)
                add_work_at(survey, dir, named);
            add_worktrees(survey, dir);
        }
        add_modules(survey, modules, 0);
    }
    if (has_new_work)
        add_listed_submodules(survey, work);
}

/* Follows a `.git` that is a file or a link. True if git can only come to a surveyed repository. */
static bool follow_signpost(struct git_survey *survey, const char *entry, const char *work)
{
    autofree char *real = git_resolve(entry, &survey->links);
    struct stat info;
    if (!real || lstat(real, &info) < 0)
        return false;
    if (S_ISDIR(info.st_mode)) {
        add_dir(survey, real, work);
        return find_repo(survey, real);
    }
    autofree char *target = git_read_pointer(real, "gitdir: ", &survey->links);
    strv_add(&survey->pointers, real);
    strv_add(&survey->pointers, target ? target : "");
    if (target)
        add_dir(survey, target, work);
    /* For git, a relative path in a linked file starts at the link. */
    return target && text_is(real, entry) && (find_repo(survey, target) || was_made_inside(target));
}

void git_survey_work(struct git_survey *survey, const char *work)
{
    autofree char *entry = path_join(work, ".git");
    struct stat info;
    if (lstat(entry, &info) < 0) {
        if (errno == EACCES)
            note_closed(survey, entry);
    } else if (S_ISDIR(info.st_mode)) {
        add_dir(survey, entry, work);
    } else if (!strv_has(&survey->signposts, entry)) {
        strv_add(&survey->signposts, entry);
        if (!follow_signpost(survey, entry, work))
            strv_add(&survey->strays, entry);
    }
}

void git_survey_bare(struct git_survey *survey, const char *dir)
{
    /* A box can remove HEAD for a while, but not change a config that was covered. */
    autofree char *file = path_join(dir, "config");
    autobuf struct buf text = {0};
    if ((git_has(dir, "HEAD") && (git_has(dir, "objects") || git_has(dir, "commondir"))) ||
        (git_config_read(AT_FDCWD, file, &text) == 0 &&
         strstr(buf_text(&text), "\trepositoryformatversion = ")))
        add_dir(survey, dir, NULL);
}

void git_survey_free(struct git_survey *survey)
{
    while (survey->count) {
        struct git_repo *repo = survey->repos[--survey->count];
        free(repo->dir);
        free(repo->common);
        free(repo->work);
        buf_free(&repo->text);
        git_config_free(&repo->config);
        free(repo);
    }
    strv_free(&survey->writable);
    strv_free(&survey->pointers);
    strv_free(&survey->signposts);
    strv_free(&survey->strays);
    strv_free(&survey->links);
    strv_free(&survey->siblings);
    strv_free(&survey->unexamined);
}
