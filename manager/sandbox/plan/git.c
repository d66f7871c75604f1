/* Keeps a box from changing what the host's git would run. */
#include "sandbox/plan/git.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "project/git/guard.h"
#include "project/git/includes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    HOOKS_MAX = 256,
    COPIED_MAX = 2 << 20
};

static bool can_write(const struct git_plan *git, const char *path)
{
    return path_within_any(path, &git->survey.writable) && !path_within_any(path, &git->denied);
}

/* Naming the very path in a grant lifts its protection. */
static bool needs_cover(const struct git_plan *git, const char *path)
{
    return can_write(git, path) && !strv_has(&git->survey.writable, path);
}

static void cover(struct git_plan *git, enum cover_kind kind, const char *path, const char *text)
{
    covers_add(git->builder,
               (struct cover){.kind = kind, .path = path, .why = WHY_GIT, .text = text});
}

/* Makes what a path leads to read-only and returns it, or else adds it to `absent`. */
static char *protect(struct git_plan *git, const char *path, struct strv *absent)
{
    autofree char *real = path_resolve(path, &git->survey.links);
    struct stat info;
    if (!real || !needs_cover(git, real))
        return TAKE(real);
    /* What lies in a closed folder may well exist: covers_apply judges that. */
    if (lstat(real, &info) < 0 && errno != EACCES) {
        strv_add_unique(absent, real);
        return NULL;
    }
    cover(git, COVER_READ_ONLY, real, NULL);
    return TAKE(real);
}

static void protect_in(struct git_plan *git, const char *dir, const char *name, struct strv *absent)
{
    autofree char *path = path_join(dir, name);
    free(protect(git, path, absent));
}

static void protect_hooks(struct git_plan *git, const char *path)
{
    autofree char *real = protect(git, path, &git->absent);
    autoclose int dir = real ? dir_open(AT_FDCWD, real) : -1;
    autostrv struct strv names = {0};
    if (dir < 0 || dir_list(dir, HOOKS_MAX, &names) < 0)
        return;
    strv_each (name, &names)
        if (!text_ends(name, ".sample"))
            protect_in(git, real, name, &git->absent);
}

/* Every value, also one that is overridden or dormant now. */
static void protect_hooks_paths(struct git_plan *git, const struct git_repo *repo,
                                const struct git_config *config)
{
    const char *base = repo->work ? repo->work : repo->dir;
    autostrv struct strv values = {0};
    git_config_values(config, "core.hookspath", &values);
    strv_each (value, &values) {
        autofree char *path = path_expand(value, git->builder->places->home, base);
        autofree char *clean = path_clean(path), *parent = path_parent(clean);
        if (path_within(base, clean) && can_write(git, base)) {
            strv_add_owned(&git->builder->plan->notices,
                           xformat("git: core.hooksPath is %s itself, so the box can change its "
                                   "hooks; give them a folder of their own",
                                   clean));
            continue;
        }
        protect_hooks(git, path);
        /* Husky's hooks only call the scripts in the folder above them. */
        if (text_is(path_name(clean), "_") && !path_within(base, parent) && git_has(parent, ""))
            protect_hooks(git, parent);
    }
}

static void protect_named_in_config(struct git_plan *git, const struct git_repo *repo)
{
    struct git_includes includes = {.home = git->builder->places->home};
    autogitconfig struct git_config all = {0};
    autofree char *file = path_join(repo->common, "config"),
                  *own = path_join(repo->dir, "config.worktree");
    if (repo->config_is_plain)
        git_includes_expand(&includes, file, &repo->config, &all);
    else
        git_includes_load(&includes, file, &all);
    git_includes_load(&includes, own, &all);
    strv_each (included, &includes.files)
        protect_in(git, included, "", &git->absent_configs);
    strv_free(&includes.files);
    protect_hooks_paths(git, repo, &all);
    protect_hooks_paths(git, repo, &git->user);
}

/* A relative path between the project and a place outside it does not hold from /work. */
static bool crosses_project(const struct git_plan *git, const char *from, const char *to)
{
    const char *project = git->builder->project;
    return project && path_within(from, project) && !path_within(to, project);
}

static void add_copy(struct git_plan *git, const struct git_repo *repo, const char *file)
{
    autobuf struct buf text = {0};
    autofree char *name = xformat("config-%d", cJSON_GetArraySize(git->copies));
    autofree char *inside = path_join(INSIDE_GIT, name);
    buf_add_text(&text, buf_text(&repo->text));
    if (repo->work && crosses_project(git, repo->work, repo->dir))
        git_config_set(&text, "core.worktree", &(struct strv){0});
    plan_add(git->builder->plan, (struct mount){MOUNT_FILE, .source = (char *)buf_text(&text),
                                                .target = inside, .mode = 0644, .writable = true});
    cover(git, COVER_LINK, file, inside);
    cJSON *copy = cJSON_CreateObject();
    json_set_string(copy, "name", name);
    json_set_string(copy, "dir", repo->dir);
    json_set_string(copy, "base", repo->work ? repo->work : repo->dir);
    json_set_string(copy, "host", buf_text(&repo->text));
    json_set_string(copy, "copy", buf_text(&text));
    cJSON_AddItemToArray(git->copies, copy);
    git->copied += text.len;
}

static void protect_config(struct git_plan *git, const struct git_repo *repo)
{
    autofree char *file = path_join(repo->dir, "config");
    if (repo->config_is_plain && git->copied < COPIED_MAX && needs_cover(git, file) &&
        builder_may_show(git->builder, file))
        add_copy(git, repo, file);
    else
        protect_in(git, file, "", &git->absent_configs);
}

/* Git prunes a worktree that it does not find where this file says. */
static void protect_way_back(struct git_plan *git, const struct git_repo *repo)
{
    autofree char *file = path_join(repo->dir, "gitdir");
    autofree char *place = repo->work ? grants_inside_path(git->builder, repo->work) : NULL;
    autofree char *text = place ? xformat("%s/.git\n", place) : NULL;
    if (place && !text_is(place, repo->work))
        cover(git, COVER_TEXT, file, text);
    else
        protect_in(git, file, "", &git->absent);
}

static void protect_repo(struct git_plan *git, const struct git_repo *repo)
{
    autofree char *hooks = path_join(repo->dir, "hooks");
    protect_named_in_config(git, repo);
    /* Hooks may be links, which lead out of a repository that is read-only itself. */
    if (text_is(repo->common, repo->dir))
        protect_hooks(git, hooks);
    if (!can_write(git, repo->dir))
        return;
    cover(git, COVER_PIN, repo->dir, NULL);
    protect_in(git, repo->dir, "commondir", &git->absent);
    if (!text_is(repo->common, repo->dir)) {
        protect_way_back(git, repo);
        return;
    }
    protect_config(git, repo);
    /* A push to a bare repository goes to one inside it, if there is such. */
    if (!repo->work)
        protect_in(git, repo->dir, ".git", &git->absent);
}

static void protect_pointer(struct git_plan *git, const char *file, const char *target)
{
    if (*target && crosses_project(git, file, target)) {
        autofree char *place = grants_inside_path(git->builder, target);
        autofree char *text = xformat("gitdir: %s\n", place);
        cover(git, COVER_TEXT, file, text);
    } else {
        protect_in(git, file, "", &git->absent);
    }
    if (*target && !git_has(target, ""))
        protect_in(git, target, "", &git->absent);
}

static void protect_all(struct git_plan *git, const struct strv *user_files)
{
    struct git_survey *survey = &git->survey;
    for (size_t i = 0; i < survey->count; i++)
        protect_repo(git, survey->repos[i]);
    for (size_t i = 0; i < survey->pointers.count; i += 2)
        protect_pointer(git, survey->pointers.items[i], survey->pointers.items[i + 1]);
    for (size_t i = 0; survey->count && i < user_files->count; i++)
        protect_in(git, user_files->items[i], "", &git->absent_configs);
    strv_each (sibling, &survey->siblings)
        protect_in(git, sibling, "", &git->absent);
    strv_each (path, &survey->unexamined) {
        covers_enforce(git->builder, COVER_READ_ONLY, path, WHY_GIT);
        strv_add_owned(&git->builder->plan->notices,
                       xformat("git: %s is read-only in the box, as it is closed or holds too many "
                               "repositories to protect one by one",
                               path));
    }
    strv_each (link, &survey->links)
        if (can_write(git, link))
            cover(git, COVER_PIN, link, NULL);
    /* Both would write to the other worktrees' folders, and so make `git gc` fail. */
    if (survey->siblings.count)
        buf_add_text(&git->settings, "[gc]\n\treflogExpire = never\n\treflogExpireUnreachable = "
                                     "never\n\tworktreePruneExpire = never\n");
}

void git_plan_collect(struct git_plan *git)
{
    struct builder *builder = git->builder;
    struct git_survey *survey = &git->survey;
    bool guarded = !policy_is_on(builder->policy, OPT_ALLOW_ALL);
    autostrv struct strv user_files = {0};
    git->copies = cJSON_CreateArray();
    /* A denied path that is missing has no cover, so a box can still make it. */
    struct stat info;
    for (size_t i = 0; i < builder->plan->denials.count; i++)
        if (lstat(builder->plan->denials.items[i].path, &info) == 0)
            strv_add(&git->denied, builder->plan->denials.items[i].path);
    for (const struct grant *at = builder->grants; at < builder->grants + builder->grant_count;
         at++)
        if (at->kind == GRANT_PROJECT || (guarded && at->writable && at->kind == GRANT_NAMED))
            strv_add_unique(&survey->writable, at->source);
    autostrv struct strv roots = {0};
    strv_extend(&roots, &survey->writable);
    if (builder->project) {
        git_pointer_grant(git);
        git_survey_work(survey, builder->project);
    }
    strv_each (root, &roots) {
        if (!text_is(root, builder->project))
            git_survey_work(survey, root);
        git_survey_bare(survey, root);
    }
    git_user_load(git, &user_files);
    if (guarded)
        protect_all(git, &user_files);
}

static void note_places(const struct plan *plan, cJSON *copy)
{
    autofree char *link = path_join(INSIDE_GIT, json_string(copy, "name", ""));
    autostrv struct strv places = {0};
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->count; mount++)
        if (mount->kind == MOUNT_LINK_OVER && text_is(mount->source, link))
            strv_add(&places, mount->target);
    json_set_strings(copy, "places", &places);
}

static cJSON *make_orders(struct git_plan *git)
{
    autostrv struct strv writable = {0}, hostile = {0}, known = {0}, guarded = {0};
    cJSON *orders = cJSON_CreateObject(), *copy;
    strv_each (place, &git->survey.writable)
        if (can_write(git, place))
            strv_add(&writable, place);
    strv_extend(&hostile, &git->survey.writable);
    strv_extend(&hostile, &git->builder->projects);
    strv_add(&hostile, git->builder->places->state);
    for (size_t i = 0; i < git->survey.count; i++) {
        const struct git_repo *repo = git->survey.repos[i];
        strv_add(&known, repo->dir);
        strv_add(&guarded, repo->work ? repo->work : repo->dir);
    }
    cJSON_ArrayForEach (copy, git->copies) {
        note_places(git->builder->plan, copy);
    }
    json_set_string(orders, "project", writable.count ? git->builder->project : NULL);
    json_set_strings(orders, "writable", &writable);
    json_set_strings(orders, "hostile", &hostile);
    json_set_strings(orders, "known", &known);
    json_set_strings(orders, "guarded", &guarded);
    json_set_strings(orders, "signposts", &git->survey.signposts);
    json_set_strings(orders, "absent", &git->absent);
    json_set_strings(orders, "absent_configs", &git->absent_configs);
    json_set(orders, "copies", TAKE(git->copies));
    return orders;
}

void git_plan_finish(struct git_plan *git)
{
    for (size_t i = 0; i < git->survey.count; i++)
        if (git->survey.repos[i]->work)
            git_masks_apply(git, git->survey.repos[i]);
    git_user_apply(git);
    git_ssh_add(git->builder);
    if (!policy_is_on(git->builder->policy, OPT_ALLOW_ALL))
        git->builder->plan->git = make_orders(git);
}

void git_plan_free(struct git_plan *git)
{
    git_survey_free(&git->survey);
    git_config_free(&git->user);
    strv_free(&git->denied);
    strv_free(&git->absent);
    strv_free(&git->absent_configs);
    cJSON_Delete(git->copies);
    buf_free(&git->settings);
}
