#include "project/hostruns/relevance.h"

#include "base/path.h"
#include "base/text.h"
#include "project/git/inert.h"
#include "sandbox/policy/inside.h"

#include <string.h>
#include <sys/stat.h>

#define GITDIR_PREFIX "gitdir: "

/* Returns the absolute path of the directory that holds a file of the project. */
static char *absolute_dir_of(const char *project, const char *file)
{
    autofree char *absolute = path_join(project, file);

    return path_parent(absolute);
}

/* Resolves a path that is written in one of git's files, by its text alone. Returns it relative to
 * the project, or NULL if it may lead elsewhere. */
static char *resolve_within_project(const char *project, const char *file, const char *written)
{
    /* Where a `..` after a name leads depends on whether that name is a symlink. */
    const char *after_leading_dots = written + strspn(written, "./");
    if (strstr(after_leading_dots, "/.."))
        return NULL;

    autofree char *dir = absolute_dir_of(project, file);
    autofree char *expanded = path_expand(written, "/", dir);
    autofree char *absolute = path_clean(expanded);

    /* Git inside a box writes the project's path there, which means nothing on the host. */
    const char *relative = path_below(absolute, project);
    if (!relative)
        relative = path_below(absolute, INSIDE_WORK);
    if (!relative)
        return NULL;
    return xstrdup(relative);
}

/* Returns true if a path is inside a directory such as ".git/modules", at any depth. */
static bool is_inside(const char *path, const char *dir)
{
    autofree char *framed_path = xformat("/%s", path);
    autofree char *framed_dir = xformat("/%s/", dir);

    return strstr(framed_path, framed_dir) != NULL;
}

/* Lists the keys that differ between two versions of a config file, and can make git run things. */
static void find_risky_keys(const char *project, const char *file, const struct git_config *before,
                            const struct git_config *after, struct strv *keys)
{
    /* Relative paths in the values start at the work tree, or in a bare repository at its top. */
    autofree char *dir = absolute_dir_of(project, file);
    autofree char *parent = path_parent(dir);
    const char *base = text_is(path_name(dir), ".git") ? parent : dir;

    autostrv struct strv only_project = {0};
    strv_add(&only_project, project);

    struct git_reach reach = {.base = base, .writable = &only_project, .guarded = &only_project};
    git_risky_changes(before, after, &reach, keys);
}

/* `git submodule add` sets core.worktree in the submodule's git directory. */
static bool has_worktree_of_submodule(const char *project, const char *file,
                                      const struct git_config *config)
{
    const char *written = git_config_get(config, "core.worktree");
    autofree char *work_tree = resolve_within_project(project, file, written);

    return work_tree && is_inside(file, ".git/modules");
}

static bool config_change_matters(const struct hostruns_view *view, const char *file,
                                  const struct entry *before, const struct buf *text)
{
    /* The parser would stop at a NUL, and miss what follows it. */
    bool has_nul = strlen(buf_text(text)) != text->len;
    if (has_nul)
        return true;

    autogitconfig struct git_config new_config = {0};
    if (!git_config_parse(buf_text(text), &new_config))
        return true;

    /* If the old version cannot be read, it counts as empty. */
    autogitconfig struct git_config old_config = {0};
    autobuf struct buf old_text = {0};
    if (before && view->read(view->context, before, &old_text))
        git_config_parse(buf_text(&old_text), &old_config);

    autostrv struct strv risky_keys = {0};
    find_risky_keys(view->project, file, &old_config, &new_config, &risky_keys);
    if (risky_keys.count == 1 && text_is(risky_keys.items[0], "core.worktree"))
        return !has_worktree_of_submodule(view->project, file, &new_config);
    return risky_keys.count > 0;
}

/* Returns true for a `commondir` as `git worktree add` writes it. */
static bool is_standard_commondir(const char *path, const char *line)
{
    autofree char *git_dir = path_parent(path);
    autofree char *above = path_parent(git_dir);

    return text_is(line, "../..") && text_is(path_name(above), "worktrees");
}

/* Returns true for a `.git` file as `git worktree add` or `git submodule add` writes it. */
static bool is_standard_git_file(const char *project, const char *path, const char *line)
{
    if (!text_starts(line, GITDIR_PREFIX))
        return false;

    autofree char *git_dir = resolve_within_project(project, path, line + strlen(GITDIR_PREFIX));
    if (!git_dir)
        return false;
    return is_inside(git_dir, ".git/worktrees") || is_inside(git_dir, ".git/modules");
}

/* A standard pointer is harmless, since it leads to a git directory that is checked too. */
static bool is_standard_pointer(const char *project, const struct hostruns_file *file,
                                const char *text)
{
    autofree char *line = xstrdup(text);
    if (text_ends(line, "\n"))
        line[strlen(line) - 1] = '\0';

    if (file->kind == HOSTRUNS_GIT_COMMONDIR)
        return is_standard_commondir(file->entry.path, line);
    return is_standard_git_file(project, file->entry.path, line);
}

static bool contains_any(const struct buf *text, const cJSON *words)
{
    const cJSON *word;

    cJSON_ArrayForEach (word, words) {
        if (!cJSON_IsString(word))
            continue;
        if (memmem(buf_text(text), text->len, word->valuestring, strlen(word->valuestring)))
            return true;
    }
    return false;
}

/* Of all changes of mode, only becoming executable can make something run. */
static bool is_effectively_unchanged(const struct entry *before, const struct entry *now)
{
    if ((before->mode & S_IFMT) != (now->mode & S_IFMT))
        return false;

    bool became_executable = (now->mode & S_IXUSR) && !(before->mode & S_IXUSR);
    return !became_executable && digest_equal(&before->digest, &now->digest);
}

bool hostruns_change_matters(const struct hostruns_view *view, const struct hostruns_file *file,
                             const struct entry *before)
{
    const struct entry *now = &file->entry;
    if (before && is_effectively_unchanged(before, now))
        return false;

    /* Every change to a symlink matters, and to a plain file unless its rule names words. */
    const cJSON *words = file->rule ? file->rule->containing : NULL;
    if (!S_ISREG(now->mode))
        return true;
    if (file->kind == HOSTRUNS_PLAIN && !words)
        return true;

    autobuf struct buf text = {0};
    if (!view->read(view->context, now, &text))
        return true;
    if (file->kind == HOSTRUNS_PLAIN)
        return contains_any(&text, words);

    /* A file that replaces a symlink or a directory counts as new. */
    if (before && !S_ISREG(before->mode))
        before = NULL;
    if (file->kind == HOSTRUNS_GIT_CONFIG)
        return config_change_matters(view, now->path, before, &text);

    /* It is a pointer to a git directory. Only a new one can be harmless. */
    if (before)
        return true;
    return !is_standard_pointer(view->project, file, buf_text(&text));
}
