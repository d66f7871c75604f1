#include "sandbox/plan/other_agents.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/plan/builder.h"

#include <errno.h>
#include <sys/stat.h>

#define WHY "another agent's"

bool other_agents_are_left_out(const struct policy *policy)
{
    const struct rule *rule = policy_last(policy, OPT_AGENT);
    return rule && text_is(rule->layer, START_WITHOUT_AGENT);
}

/* Where agents keep their settings and logins in the box's home, which is `home` on the host. */
static void list_folders(const struct places *places, const char *home, struct strv *folders)
{
    autostrv struct strv names = {0};
    agent_names(places, &names);
    strv_add_owned(folders, path_join(home, HOME_PRIVATE_SETTINGS));
    strv_each (name, &names) {
        autoagent struct agent agent = {0};
        struct error unused;
        if (text_is(name, "shell") || agent_load(places, name, &agent, &unused) < 0)
            continue;
        const cJSON *owners[] = {agent.json, json_get(agent.json, "login")};
        for (size_t i = 0; i < COUNT(owners); i++) {
            const char *folder = json_string(owners[i], "folder", NULL);
            if (folder)
                strv_add_owned(folders, path_expand(folder, home, home));
        }
    }
}

bool other_agents_have_run(const struct places *places, const struct record *record)
{
    autofree char *home = registry_path(places, record->id, "home");
    autostrv struct strv folders = {0};
    list_folders(places, home, &folders);
    struct stat info;
    strv_each (folder, &folders)
        if (lstat(folder, &info) == 0 || errno == EACCES)
            return true;
    return false;
}

void other_agents_hide(struct builder *builder)
{
    autostrv struct strv folders = {0};
    list_folders(builder->places, plan_find(builder->plan, INSIDE_HOME)->source, &folders);
    strv_each (folder, &folders)
        covers_add(builder, (struct cover){COVER_HIDE, (char *)folder, WHY, .own = true});
    /* A history has a key if a command printed one. */
    struct mount *history = plan_find(builder->plan, INSIDE_SESSIONS);
    plan_remove(builder->plan, (size_t)(history - builder->plan->mounts));
    plan_add(builder->plan,
             (struct mount){MOUNT_TMPFS, .target = INSIDE_SESSIONS, .why = WHY, .writable = true});
}
