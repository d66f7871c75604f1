/* plan_lay_out: the layout of every box, and the order in which its parts come together. */
#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "registry/tenants.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/other_agents.h"
#include "sandbox/policy/net_options.h"
#include "sandbox/policy/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void builder_free(struct builder *builder)
{
    for (size_t i = 0; i < builder->grant_count; i++) {
        free(builder->grants[i].source);
        free(builder->grants[i].target);
        free(builder->grants[i].why);
    }
    for (size_t i = 0; i < builder->cover_count; i++) {
        free(builder->covers[i].path);
        free(builder->covers[i].why);
        free(builder->covers[i].link);
    }
    free(builder->grants);
    free(builder->covers);
    cJSON_Delete(builder->system);
    secrets_free(&builder->secrets);
    struct strv *lists[] = {&builder->public,  &builder->projects, &builder->denied,
                            &builder->missing, &builder->holes,    &builder->links,
                            &builder->path};
    for (size_t i = 0; i < COUNT(lists); i++)
        strv_free(lists[i]);
}

static int find_projects(struct builder *builder, struct error *err)
{
    autostrv struct strv all = {0};
    if (tenants_all_projects(builder->places, &all, err) < 0)
        return -1;
    if (builder->project)
        strv_add(&builder->projects, builder->project);
    strv_each (project, &all)
        if (!text_is(project, builder->project))
            strv_add(&builder->projects, project);
    return 0;
}

/* An installer such as stow links box's programs in from elsewhere. */
static char *real_program_path(const char *name)
{
    autofree char *path = spawn_program_path(name);
    char *real = path_resolve(path, NULL);
    return real ? real : TAKE(path);
}

static void add_private_folders(struct builder *builder)
{
    static const struct mount fixed[] = {
        {MOUNT_PROC, .target = "/proc"},
        {MOUNT_DEV, .target = "/dev"},
        {MOUNT_TMPFS, .target = "/run", .writable = true},
    };
    static const struct mount unless_all[] = {
        {MOUNT_TMPFS, .target = "/tmp", .mode = 01777, .writable = true},
        {MOUNT_TMPFS, .target = "/var/tmp", .mode = 01777, .writable = true},
        {MOUNT_LINK, .source = "../run", .target = "/var/run"},
        {MOUNT_DIR, .target = "/home"},
        {MOUNT_DIR, .target = "/root"},
    };
    struct plan *plan = builder->plan;
    for (size_t i = 0; i < COUNT(fixed); i++)
        plan_add(plan, fixed[i]);
    for (size_t i = 0; i < COUNT(unless_all) && !policy_is_on(builder->policy, OPT_ALLOW_ALL); i++)
        plan_add(plan, unless_all[i]);
    autofree char *runtime = xformat("/run/user/%u", getuid());
    plan_add(plan, (struct mount){MOUNT_DIR, .target = runtime, .mode = 0700});
    strv_set(&plan->env, "XDG_RUNTIME_DIR", runtime);

    autofree char *init = real_program_path("box-init");
    plan_add(plan, (struct mount){MOUNT_BIND, .source = init, .target = INSIDE_INIT, .own = true});
    autofree char *home =
        builder->record ? registry_path(builder->places, builder->record->id, "home") : NULL;
    plan_add(plan, (struct mount){home ? MOUNT_BIND : MOUNT_TMPFS, .source = home,
                                  .target = INSIDE_HOME, .writable = true, .own = true});
    strv_set(&plan->env, "HOME", INSIDE_HOME);
}

static void add_system(struct builder *builder)
{
    strv_each (folder, &builder->public) {
        autoclose int direct = file_open(AT_FDCWD, folder, O_PATH, 0);
        if (direct >= 0)
            grants_add(builder, (struct grant){GRANT_SYSTEM, (char *)folder, (char *)folder, "base",
                                               .writable = false});
        else if (errno == ELOOP)
            grants_imply(builder, folder, "base");
    }
    autostrv struct strv parts = {0};
    json_strings(builder->system, "parts", &parts);
    strv_each (part, &parts)
        grants_imply(builder, part, "base");
}

/* Variables that name files, such as a company's certificates, come with those files. */
static void add_path_variables(struct builder *builder, const char *key)
{
    autostrv struct strv names = {0};
    json_strings(builder->system, key, &names);
    strv_each (name, &names) {
        const char *value = getenv(name);
        if (!value || value[0] != '/' || !grants_imply(builder, value, name))
            continue;
        autofree char *real = path_resolve(value, NULL);
        autofree char *inside = grants_place(builder, real ? real : value);
        strv_set(&builder->plan->env, name, inside);
    }
}

static void add_project(struct builder *builder)
{
    struct plan *plan = builder->plan;
    char *project = (char *)builder->project;
    if (!project) {
        plan_add(plan, (struct mount){MOUNT_TMPFS, .target = INSIDE_WORK, .writable = true});
        plan->work = xstrdup(INSIDE_WORK);
        return;
    }
    grants_add(builder, (struct grant){GRANT_PROJECT, project, INSIDE_WORK, "the project",
                                       .writable = true});
    autofree char *place = grants_place(builder, project);
    bool fits = text_is(place, project) && !text_is(project, "/var");
    if (fits)
        grants_add(builder, (struct grant){GRANT_PROJECT, project, project, "the project",
                                           .writable = true});
    bool same_path = policy_is_on(builder->policy, OPT_SAME_PATH);
    if (same_path && !fits)
        strv_add_owned(&plan->notices,
                       xformat("starting in /work, as box itself uses %s", project));
    plan->work = xstrdup(same_path && fits ? project : INSIDE_WORK);
}

static void add_standard_covers(struct builder *builder)
{
    strv_each (project, &builder->projects) {
        autofree char *box = path_join(project, ".box");
        covers_add(builder,
                   (struct cover){COVER_HIDE, box, "a box's own folder", .absolute = false});
        /* Or a box could drop the rules for the next start. */
        autofree char *rules = path_join(project, PROJECT_POLICY);
        covers_add(builder, (struct cover){COVER_READ_ONLY, rules, "the project's policy",
                                           .absolute = false});
    }
    strv_each (secret, &builder->secrets.system)
        covers_add(builder,
                   (struct cover){COVER_HIDE, (char *)secret, "a secret", .absolute = false});
    strv_each (secret, &builder->secrets.paths)
        if (builder->project && path_within(secret, builder->project))
            covers_add(builder,
                       (struct cover){COVER_HIDE, (char *)secret, "a secret", .absolute = false});
    strv_each (link, &builder->secrets.links)
        if (!policy_is_on(builder->policy, OPT_ALLOW_ALL))
            covers_add(builder, (struct cover){COVER_PIN, (char *)link, "the way to a secret",
                                               .absolute = false});
    /* The host runs these, and may have them from a build in the project. */
    static const char *const programs[] = {"box", ""};
    for (size_t i = 0; i < COUNT(programs); i++) {
        autofree char *path = real_program_path(programs[i]);
        covers_add(builder,
                   (struct cover){COVER_READ_ONLY, path, "box's own programs", .absolute = false});
    }
}

/* Whether the box is to see more of the user's files than the project. */
static bool shows_more(const struct policy *policy)
{
    return policy_is_on(policy, OPT_HOME) || policy_last(policy, OPT_VOLUMES) ||
           policy_last(policy, OPT_ALLOW_READ) || policy_last(policy, OPT_ALLOW_WRITE);
}

static int collect(struct builder *builder, const struct agent *agent, struct error *err)
{
    struct plan *plan = builder->plan;
    json_strings(builder->system, "folders", &builder->public);
    secrets_find(builder->places, &builder->public, shows_more(builder->policy), &builder->secrets);
    if (find_projects(builder, err) < 0 || deny_from_policy(builder, err) < 0 ||
        filtered_hide_sources(builder, err) < 0)
        return -1;
    add_private_folders(builder);
    add_system(builder);
    if (policy_is_on(builder->policy, OPT_ALLOW_ALL))
        isolation_allow_all(builder);
    add_project(builder);
    add_path_variables(builder, "path_env");
    if (plan->network || plan->filtered)
        add_path_variables(builder, "network_path_env");
    agent_mounts_hide_logins(builder);
    if (agent->name)
        agent_mounts_add(builder, agent);
    if (agent->name && other_agents_are_left_out(builder->policy))
        other_agents_hide(builder);
    if (policy_is_on(builder->policy, OPT_X11))
        desktop_add(builder);
    autofree char *shell = tools_add(builder);
    identity_add(builder, shell ? shell : "/bin/sh");
    strv_set(&plan->env, "BOX", builder->project ? path_name(builder->project) : "box");
    return grants_from_policy(builder, err);
}

/* The kernel keeps a mount point in place only for those who have that mount. */
static int report_loose_covers(const struct policy *policy, struct plan *plan, struct error *err)
{
    for (size_t n = 0; plan->nested && n < plan->denials.count; n += 2) {
        for (size_t i = 0; i < plan->count; i++) {
            const struct mount *mount = &plan->mounts[i];
            if (mount->kind != MOUNT_BIND || !mount->writable ||
                !path_within(plan->denials.items[n], mount->source))
                continue;
            error_set(err,
                      "%s is not enforced in full: with allow_nested a box can move or replace %s",
                      plan->denials.items[n + 1], plan->denials.items[n]);
            if (policy_is_on(policy, OPT_STRICT_SANDBOX))
                return fail_hint(err, "use --no-allow-nested or --no-strict-sandbox");
            strv_add(&plan->notices, err->text);
            return 0;
        }
    }
    return 0;
}

int plan_lay_out(const struct layers_input *input, const struct layers *layers, struct plan *plan,
                 struct error *err)
{
    CLEANUP(builder_free)
    struct builder builder = {
        .places = input->places,
        .policy = &layers->policy,
        .record = input->record,
        .project = input->project,
        .plan = plan,
        .system = builtin_load("system"),
    };
    autogitplan struct git_plan git = {.builder = &builder};
    if (collect(&builder, &layers->agent, err) < 0)
        return -1;
    git_plan_collect(&git);
    if (grants_apply(&builder, err) < 0)
        return -1;
    if (plan->filtered)
        filtered_add(&builder);
    add_standard_covers(&builder);
    if (covers_apply(&builder, err) < 0)
        return -1;
    git_plan_finish(&git);
    if (plan->count > PLAN_MOUNTS_MAX)
        return fail(err, "this policy takes more than %d mounts; deny folders, not single files",
                    PLAN_MOUNTS_MAX);
    tools_set_path(&builder);
    plan_sort(plan);
    if (report_loose_covers(builder.policy, plan, err) < 0)
        return -1;
    return deny_report_missing(&builder, err);
}
