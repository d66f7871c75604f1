/* A project whose `.git` is a file has its repository elsewhere.
 *
 * A box may have written that file, so it proves nothing. What counts is that the repository, which
 * this box could not write to, names the project as its own. */
#include "sandbox/plan/git.h"

#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_users_own(const char *dir)
{
    struct stat info;
    return lstat(dir, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == getuid();
}

/* Without a link in the project on the way, which a box could turn to suit any repository. */
static bool names_project(const char *project, const char *dir, const char *common)
{
    autostrv struct strv links = {0};
    autofree char *named = NULL;
    if (text_is(dir, common)) {
        autofree char *file = path_join(dir, "config");
        autobuf struct buf text = {0};
        autogitconfig struct git_config config = {0};
        if (git_config_read(AT_FDCWD, file, &text) == 0)
            git_config_parse(buf_text(&text), &config);
        const char *work = git_config_get(&config, "core.worktree");
        autofree char *path = work ? path_expand(work, "/", dir) : NULL;
        named = path ? path_resolve(path, &links) : NULL;
    } else {
        autofree char *file = path_join(dir, "gitdir"), *back = git_read_pointer(file, "", &links);
        named = back && text_is(path_name(back), ".git") ? path_parent(back) : NULL;
    }
    strv_each (link, &links)
        if (path_within(link, project))
            return false;
    return text_is(named, project);
}

static bool earns_mount(const struct git_plan *git, const char *dir, const char *common)
{
    const struct builder *builder = git->builder;
    return is_users_own(dir) && is_users_own(common) && git_has(dir, "HEAD") &&
           git_has(common, "objects") && git_has(common, "refs") &&
           !path_within(builder->places->home, common) && builder_may_show(git->builder, common) &&
           names_project(builder->project, dir, common);
}

void git_pointer_grant(struct git_plan *git)
{
    struct builder *builder = git->builder;
    autofree char *file = path_join(builder->project, ".git");
    autofree char *dir = git_read_pointer(file, "gitdir: ", NULL);
    if (!dir || path_within_any(dir, &git->granted))
        return;
    autofree char *common = git_common_dir(dir), *quoted = text_quote(common);
    if (!earns_mount(git, dir, common)) {
        strv_add_owned(&builder->plan->notices,
                       xformat("git: .git points to %s, which is not shown, as it is no repository "
                               "of yours that points back; if you trust it, use --allow-write %s",
                               dir, quoted));
        return;
    }
    /* The box writes to its private copy, which is mounted on top. */
    autofree char *place = grants_inside_path(builder, common);
    struct grant grant = {
        .kind = GRANT_IMPLIED,
        .source = common,
        .target = place,
        .why = "the project's repository",
        .writable = policy_is_on(builder->policy, OPT_ALLOW_ALL),
    };
    grants_add(builder, grant);
    git->outside_repo = xstrdup(common);
}
