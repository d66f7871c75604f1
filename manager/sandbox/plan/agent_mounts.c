/* What a box needs for its agent: the program, its settings, its login and the host's add-ons. */
#include "sandbox/plan/builder.h"

#include "base/config_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/agent/sealed.h"
#include "sandbox/plan/briefing.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    ADD_ONS_MAX = 1024
};

static void add_own(struct plan *plan, const char *source, const char *target, const char *why)
{
    plan_add(plan, (struct mount){MOUNT_BIND, .source = (char *)source, .target = (char *)target,
                                  .why = (char *)why, .writable = true, .own = true});
}

/* People link single skills and extensions in from where they work on them. */
static void show_linked_entries(struct builder *builder, const char *folder, const char *why)
{
    autoclose int dir = dir_open(AT_FDCWD, folder);
    autostrv struct strv names = {0};
    if (dir >= 0)
        dir_list(dir, ADD_ONS_MAX, &names);
    strv_each (name, &names) {
        struct stat info;
        autofree char *path = path_join(folder, name);
        if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(info.st_mode))
            grants_imply(builder, path, why);
    }
}

static void share_add_ons(struct builder *builder, const struct agent *agent, const char *why)
{
    autofree char *host = agent_host_folder(agent, builder->places);
    autostrv struct strv names = {0};
    if (host)
        json_strings(agent->json, "share", &names);
    strv_each (name, &names) {
        autofree char *path = path_join(host, name);
        autofree char *real = grants_imply(builder, path, why) ? path_resolve(path, NULL) : NULL;
        if (!real)
            continue;
        autofree char *inside = grants_place(builder, real);
        strv_set(&builder->plan->shared, name, inside);
        show_linked_entries(builder, real, why);
    }
}

static char *login_folder(const struct builder *builder, const struct agent *agent)
{
    if (!text_is(policy_text(builder->policy, OPT_LOGIN), "private"))
        return xformat("%s/logins/%s", builder->places->data, agent->name);
    autofree char *own = registry_path(builder->places, builder->record->id, "login");
    return path_join(own, agent->name);
}

static void add_files(struct plan *plan, const struct agent *agent, const char *why)
{
    const cJSON *files = json_get(agent->json, "files"), *file;
    cJSON_ArrayForEach (file, files) {
        autofree char *target = path_join(INSIDE_AGENT, file->string);
        plan_add(plan, (struct mount){MOUNT_DATA, .source = file->valuestring, .target = target,
                                      .why = (char *)why});
    }
}

/* The list of secrets knows the logins of the built-in agents, but not those of the user's. */
void agent_mounts_hide_logins(struct builder *builder)
{
    autostrv struct strv names = {0};
    config_text_list(builder->places->config, "agents", &names);
    strv_each (name, &names) {
        autoagent struct agent agent = {0};
        autostrv struct strv files = {0};
        struct error unused;
        if (agent_load(builder->places, name, &agent, &unused) < 0)
            continue;
        autofree char *folder = agent_host_login(&agent, builder->places);
        if (folder)
            json_strings(json_get(agent.json, "login"), "files", &files);
        strv_each (file, &files) {
            autofree char *path = path_join(folder, file),
                          *real = path_resolve(path, &builder->secrets.links);
            strv_add_unique(&builder->secrets.paths, real ? real : path);
        }
    }
}

void agent_mounts_add(struct builder *builder, const struct agent *agent)
{
    struct plan *plan = builder->plan;
    autofree char *why = xformat("agent %s", agent->name);
    bool sealed = policy_is_on(builder->policy, OPT_SEALED);
    autofree char *profile = xformat("%s/.box/profile/%s%s", builder->project, agent->name,
                                     sealed ? SEALED_PROFILE : "");
    autofree char *sessions =
        xformat("%s/.box/sessions%s", builder->project, sealed ? "/" SEALED_STATE : "");
    autostrv struct strv providers = {0};
    add_own(plan, profile, INSIDE_PROFILE, why);
    add_own(plan, sessions, INSIDE_SESSIONS, why);
    if (sealed) {
        sealed_mounts_add(builder, agent, &providers);
    } else if (json_get(agent->json, "login")) {
        plan->login = login_folder(builder, agent);
        add_own(plan, plan->login, INSIDE_LOGIN, why);
    }
    const cJSON *env = json_get(agent->json, "env"), *variable;
    cJSON_ArrayForEach (variable, env)
        strv_set(&plan->env, variable->string, variable->valuestring);
    autofree char *program = agent_find(agent, builder->places);
    plan->program = program ? programs_show(builder, program, why) : NULL;
    share_add_ons(builder, agent, why);
    add_files(plan, agent, why);
    briefing_add(builder, agent, &providers);
}
