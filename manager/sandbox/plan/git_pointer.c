/* Mounts the repository of a project whose `.git` is a file that points outside the project, as in
 * a linked worktree or a submodule.
 *
 * A box may have written that file, so it proves nothing. The repository is only mounted if it
 * points back to the project, because this box could not have written to the repository. */
#include "sandbox/plan/git.h"

#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_directory_of_user(const char *path)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return false;

    return S_ISDIR(info.st_mode) && info.st_uid == getuid();
}

/* Returns the work tree that core.worktree names, as in a submodule's git folder, or NULL. Adds the
 * symbolic links on the way there to `links`. */
static char *read_configured_work_tree(const char *dir, struct strv *links)
{
    autofree char *file = path_join(dir, "config");
    autobuf struct buf text = {0};
    if (git_config_read(AT_FDCWD, file, &text) < 0)
        return NULL;

    autogitconfig struct git_config config = {0};
    git_config_parse(buf_text(&text), &config);
    const char *configured = git_config_get(&config, "core.worktree");
    if (!configured)
        return NULL;

    autofree char *path = path_expand(configured, "/", dir);
    return path_resolve(path, links);
}

/* The same for a linked worktree's git folder, whose file `gitdir` names WORK_TREE/.git. */
static char *read_linked_work_tree(const char *dir, struct strv *links)
{
    autofree char *file = path_join(dir, "gitdir");
    autofree char *dot_git = git_read_pointer(file, "", links);
    if (!dot_git || !text_is(path_name(dot_git), ".git"))
        return NULL;

    return path_parent(dot_git);
}

/* Whether the git folder `dir` names the project as its work tree. */
static bool points_back(const char *project, const char *dir, const char *common)
{
    autostrv struct strv links = {0};
    autofree char *work_tree = NULL;
    if (text_is(dir, common))
        work_tree = read_configured_work_tree(dir, &links);
    else
        work_tree = read_linked_work_tree(dir, &links);

    /* A box could redirect a link in the project so that another repository seems to point back. */
    strv_each (link, &links) {
        if (path_within(link, project))
            return false;
    }

    return text_is(work_tree, project);
}

/* `dir` is the git folder that `.git` names. For a linked worktree, `common` is the main git
 * folder; otherwise the two are the same. */
static bool may_mount(const struct git_plan *git, const char *dir, const char *common)
{
    const struct builder *builder = git->builder;

    if (!is_directory_of_user(dir) || !is_directory_of_user(common))
        return false;

    /* It must look like a repository. */
    if (!git_has(dir, "HEAD") || !git_has(common, "objects") || !git_has(common, "refs"))
        return false;

    /* Mounting it must not expose the home directory, or a path that the box may not see. */
    if (path_within(builder->places->home, common))
        return false;
    if (!builder_may_show(git->builder, common))
        return false;

    return points_back(builder->project, dir, common);
}

static void add_refusal_notice(struct plan *plan, const char *dir, const char *common)
{
    autofree char *quoted = text_quote(common);
    char *notice = xformat("git: .git points to %s, which is not shown, as it is no repository "
                           "of yours that points back; if you trust it, use --allow-write %s",
                           dir, quoted);
    strv_add_owned(&plan->notices, notice);
}

void git_pointer_grant(struct git_plan *git)
{
    struct builder *builder = git->builder;

    /* There is nothing to do if `.git` is not a pointer, or the box has its target already. */
    autofree char *file = path_join(builder->project, ".git");
    autofree char *dir = git_read_pointer(file, "gitdir: ", NULL);
    if (!dir || path_within_any(dir, &git->granted))
        return;

    autofree char *common = git_common_dir(dir);
    if (!may_mount(git, dir, common)) {
        add_refusal_notice(builder->plan, dir, common);
        return;
    }

    /* The box writes to its private copy, which is mounted on top. */
    autofree char *inside = grants_inside_path(builder, common);
    struct grant grant = {
        .kind = GRANT_IMPLIED,
        .source = common,
        .target = inside,
        .why = "the project's repository",
        .writable = policy_is_on(builder->policy, OPT_ALLOW_ALL),
    };
    grants_add(builder, grant);
    git->outside_repo = xstrdup(common);
}
