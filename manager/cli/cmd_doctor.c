/* box doctor: prints what this machine and the configuration lack, with the fixes. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "sandbox/backend/diagnosis.h"
#include "sandbox/plan/layers.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check_agents(const struct places *places, struct diagnosis *diagnosis)
{
    autostrv struct strv names = {0};
    size_t first = diagnosis->count;
    bool any = false;
    agent_names(places, &names);
    strv_each (name, &names) {
        autoagent struct agent agent = {0};
        struct error err;
        if (agent_load(places, name, &agent, &err) < 0) {
            diagnosis_add(diagnosis, "agent", HEALTH_FAILED, "correct that file", "%s", err.text);
            continue;
        }
        autofree char *program = agent_find(&agent, places);
        any |= program && !text_is(name, "shell");
        diagnosis_add(diagnosis, "agent", HEALTH_OK,
                      program ? NULL : json_string(agent.json, "install", NULL), "%s: %s", name,
                      program ? program : "not installed");
    }
    /* One agent is enough. */
    for (struct finding *each = diagnosis->items + first;
         each < diagnosis->items + diagnosis->count; each++)
        if (!any && each->health == HEALTH_OK && each->fix)
            each->health = HEALTH_WARNING;
}

/* Reads what a start in this folder would, and then each profile, whether it is in use or not. */
static int load_policies(const struct places *places, struct error *err)
{
    autofree char *found = places->cwd ? project_search(places, places->cwd) : NULL;
    const char *here = places->cwd && !places_refusal(places, places->cwd) ? places->cwd : NULL;
    autostrv struct strv profiles = {0};
    layers_profile_names(places, &profiles);
    strv_each (name, &profiles) {
        autopolicy struct policy flags = {0};
        autolayers struct layers layers = {0};
        struct layers_input input = {places, found ? found : here, NULL, &flags};
        policy_add_rule(&flags, &(struct rule){OPT_PROFILE, (char *)name, "flag"});
        if (layers_load(&input, &layers, err) < 0)
            return -1;
    }
    return 0;
}

static void check_own_files(struct cli *cli, struct diagnosis *diagnosis)
{
    autofree char *existing = xstrdup(cli->op.places.data);
    if (load_policies(&cli->op.places, &cli->err) < 0)
        diagnosis_add(diagnosis, "configuration", HEALTH_FAILED, "correct that file", "%s",
                      cli->err.text);
    else
        diagnosis_add(diagnosis, "configuration", HEALTH_OK, NULL, "%s", cli->op.places.config);
    while (access(existing, F_OK) < 0 && !text_is(existing, "/")) {
        char *parent = path_parent(existing);
        free(existing);
        existing = parent;
    }
    bool writable = access(existing, W_OK) == 0;
    diagnosis_add(diagnosis, "registry", writable ? HEALTH_OK : HEALTH_FAILED,
                  writable ? NULL : "set BOX_HOME to a writable folder", "%s%s",
                  cli->op.places.data, writable ? "" : " cannot be written");
}

int cmd_doctor(struct cli *cli)
{
    static const char *const words[] = {"ok", "warning", "failed"}, *const colors[] = {"32", "33",
                                                                                       "31"};
    autodiagnosis struct diagnosis diagnosis = {0};
    autojson cJSON *list = cJSON_CreateArray();
    bool failed = false;
    diagnosis_check_host(&diagnosis);
    check_own_files(cli, &diagnosis);
    check_agents(&cli->op.places, &diagnosis);
    for (const struct finding *each = diagnosis.items; each < diagnosis.items + diagnosis.count;
         each++) {
        cJSON *entry = cJSON_CreateObject();
        json_set_string(entry, "check", each->topic);
        json_set_string(entry, "status", words[each->health]);
        json_set_string(entry, "detail", each->text);
        json_set_string(entry, "fix", each->fix);
        cJSON_AddItemToArray(list, entry);
        failed |= each->health == HEALTH_FAILED;
        if (cli->flags[FLAG_JSON])
            continue;
        autofree char *text = text_escape(each->text),
                      *fix = text_escape(each->fix ? each->fix : "");
        if (wants_color())
            printf("\033[%sm", colors[each->health]);
        printf("%-8s%s %-16s %s\n", words[each->health], wants_color() ? "\033[m" : "", each->topic,
               text);
        if (*fix)
            printf("%-25s %s: %s\n", "", each->health == HEALTH_OK ? "to add it" : "fix", fix);
    }
    if (cli->flags[FLAG_JSON])
        print_json(list);
    return failed;
}
