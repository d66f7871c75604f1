#include "sandbox/plan/other_agents.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/plan/covers.h"
#include "sandbox/plan/parts.h"

#include <errno.h>
#include <sys/stat.h>

#define WHY "another agent's"

bool other_agents_are_left_out(const struct policy *policy)
{
    const struct rule *rule = policy_last(policy, OPT_AGENT);
    return rule && text_is(rule->layer, START_WITHOUT_AGENT);
}

/* Adds the host path of the object's "folder", if it has one. */
static void add_folder_of(const cJSON *object, const char *box_home, struct strv *folders)
{
    const char *folder = json_string(object, "folder", NULL);
    if (folder)
        strv_add_owned(folders, path_expand(folder, box_home, box_home));
}

/* Adds the folders in which agents keep their settings and logins. `box_home` is the host path of
 * the box's home. */
static void list_agent_folders(const struct places *places, const char *box_home,
                               struct strv *folders)
{
    strv_add_owned(folders, path_join(box_home, HOME_PRIVATE_SETTINGS));

    autostrv struct strv names = {0};
    agent_names(places, &names);
    strv_each (name, &names) {
        if (text_is(name, "shell"))
            continue;

        autoagent struct agent agent = {0};
        struct error ignored;
        if (agent_load(places, name, &agent, &ignored) < 0)
            continue;

        add_folder_of(agent.json, box_home, folders);
        add_folder_of(json_get(agent.json, "login"), box_home, folders);
    }
}

bool other_agents_have_run(const struct places *places, const struct record *record)
{
    autofree char *box_home = registry_path(places, record->id, "home");
    autostrv struct strv folders = {0};
    list_agent_folders(places, box_home, &folders);

    /* What lies behind a closed folder may well exist. */
    strv_each (folder, &folders) {
        struct stat info;
        if (lstat(folder, &info) == 0 || errno == EACCES)
            return true;
    }
    return false;
}

void other_agents_hide(struct builder *builder)
{
    struct plan *plan = builder->plan;

    autostrv struct strv folders = {0};
    list_agent_folders(builder->places, plan_find(plan, INSIDE_HOME)->source, &folders);
    strv_each (folder, &folders) {
        struct cover cover = {.kind = COVER_HIDE, .path = folder, .why = WHY, .own = true};
        covers_add(builder, cover);
    }

    /* The history holds a key if a command ever printed one, so an empty folder replaces it. */
    struct mount *history = plan_find(plan, INSIDE_SESSIONS);
    plan_remove(plan, (size_t)(history - plan->mounts));

    struct mount empty = {
        .kind = MOUNT_TMPFS,
        .target = INSIDE_SESSIONS,
        .why = WHY,
        .writable = true,
    };
    plan_add(plan, empty);
}
