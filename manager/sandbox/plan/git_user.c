/* The user's identity and preferences, for git in a box.
 *
 * They come as the system-wide file, which leaves `git config --global` to the box. */
#include "sandbox/plan/git.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "project/git/includes.h"
#include "project/git/inert.h"

#include <fcntl.h>

#define SYSTEM_CONFIG "/etc/gitconfig"
#define INSIDE_SETTINGS INSIDE_OWN "/gitconfig"

void git_user_load(struct git_plan *git)
{
    const char *project = git->builder->project;
    /* Without a repository, what would hold after `git init`. */
    autofree char *future = project ? path_join(project, ".git") : NULL;
    struct git_includes includes = {git->builder->places->home, future, &(struct git_config){0},
                                    .files = {0}};
    const struct git_repo *repo = git_project_repo(git);
    if (repo) {
        includes.git_dir = repo->dir;
        includes.local = &repo->config;
    }
    /* The box reads this one itself, but its core.hooksPath needs protection too. */
    git_includes_load(&includes, SYSTEM_CONFIG, &git->user);
    for (size_t i = 0; i < git->user.count; i++)
        git->user.items[i].dormant = true;
    git_includes_load_global(&includes, &git->user);
    git->user_files = includes.files;
}

/* Without the user's list of what to ignore, `git add -A` would stage more than on the host. */
static void copy_list(struct git_plan *git, const char *key, const char *name)
{
    const char *home = git->builder->places->home, *named = git_config_get(&git->user, key);
    autofree char *path = named ? path_expand(named, home, home) : git_user_file(home, name);
    struct error unused;
    autofree char *real = grants_resolve(git->builder, path, &unused);
    autobuf struct buf text = {0};
    if (!real || !builder_may_show(git->builder, real) ||
        git_config_read(AT_FDCWD, real, &text) < 0)
        return;
    autofree char *inside = xformat(INSIDE_OWN "/git%s", name);
    plan_add(git->builder->plan, (struct mount){MOUNT_FILE, .source = (char *)buf_text(&text),
                                                .target = inside, .mode = 0644, .writable = true});
    git_config_append(&git->settings, key, inside);
}

void git_user_apply(struct git_plan *git)
{
    struct plan *plan = git->builder->plan;
    for (size_t i = 0; i < git->user.count; i++) {
        const struct git_entry *entry = &git->user.items[i];
        if (!entry->dormant && git_setting_is_preference(entry->key, entry->value))
            git_config_append(&git->settings, entry->key, entry->value);
    }

    /* Other users' ids are not mapped in a box, so the owner that the user trusts is not known. */
    if (git_config_get(&git->user, "safe.directory"))
        git_config_append(&git->settings, "safe.directory", "*");

    copy_list(git, "core.excludesfile", "ignore");
    copy_list(git, "core.attributesfile", "attributes");
    if (!git->settings.len)
        return;
    autofree char *text = xformat("[include]\n\tpath = " SYSTEM_CONFIG "\n%s", git->settings.data);
    plan_add(plan, (struct mount){MOUNT_FILE, .source = text, .target = INSIDE_SETTINGS,
                                  .mode = 0644, .writable = true});
    strv_set(&plan->env, "GIT_CONFIG_SYSTEM", INSIDE_SETTINGS);
}
