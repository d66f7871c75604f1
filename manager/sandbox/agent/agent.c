#include "sandbox/agent/agent.h"

#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "sandbox/agent/agent_format.h"
#include "sandbox/policy/options.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void agent_merge(cJSON *base, const cJSON *over)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, over) {
        if (cJSON_IsObject(item) && !cJSON_IsObject(json_get(base, item->string)))
            json_set(base, item->string, cJSON_CreateObject());
        if (cJSON_IsObject(item))
            agent_merge(json_get(base, item->string), item);
        else
            json_set(base, item->string, cJSON_IsNull(item) ? NULL : cJSON_Duplicate(item, true));
    }
}

static cJSON *load_builtin(const char *name)
{
    autofree char *file = path_join("agents", name);
    return builtin_load(file);
}

/* The built-in agent under the user's file. `*json` stays NULL where there is neither. */
static int load_json(const struct places *places, const char *name, cJSON **json, struct error *err)
{
    autoconfig struct config_text own = {0};
    autofree char *path = xformat("%s/agents/%s.json", places->config, name);
    if (option_check_name(name, err) < 0 || config_text_load(path, &own, err) < 0)
        return -1;
    autojson cJSON *made = load_builtin(name);
    if (own.json) {
        if (agent_format_check(&own, err) < 0)
            return fail_hint(err, "box-agent(5) describes the format");
        if (!made)
            made = cJSON_CreateObject();
        agent_merge(made, own.json);
    }
    *json = TAKE(made);
    return 0;
}

/* An agent whose file is broken counts only if it is built in and installed: then choosing the next
 * one would hide the fault. */
static bool is_candidate(const struct places *places, const char *name)
{
    autojson cJSON *json = NULL;
    struct error unused;
    if (load_json(places, name, &json, &unused) == 0)
        return json != NULL;
    json = load_builtin(name);
    autofree char *program = json ? agent_find(&(struct agent){(char *)name, json}, places) : NULL;
    return program != NULL;
}

void agent_names(const struct places *places, struct strv *names)
{
    autojson cJSON *system = builtin_load("system");
    autostrv struct strv all = {0}, own = {0};
    json_strings(system, "agents", &all);
    config_text_list(places->config, "agents", &own);
    strv_extend(&all, &own);
    strv_each (name, &all)
        if (!text_is(name, "shell") && (!strv_has(&own, name) || is_candidate(places, name)))
            strv_add_unique(names, name);
    strv_add_unique(names, "shell");
}

int agent_load(const struct places *places, const char *name, struct agent *agent,
               struct error *err)
{
    cJSON *json = NULL;
    if (load_json(places, name, &json, err) < 0)
        return -1;
    if (!json) {
        autostrv struct strv names = {0};
        agent_names(places, &names);
        autofree char *list = strv_join(&names, ", ");
        return fail(err, "there is no agent '%s'; choose one of %s, or add %s/agents/%s.json", name,
                    list, places->config, name);
    }
    *agent = (struct agent){xstrdup(name), json};
    return 0;
}

void agent_free(struct agent *agent)
{
    free(agent->name);
    cJSON_Delete(agent->json);
    *agent = (struct agent){0};
}

static bool is_program(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

char *agent_search_path(const char *name)
{
    autostrv struct strv folders = {0};
    const char *path = getenv("PATH");
    strv_split(&folders, path ? path : "/usr/local/bin:/usr/bin:/bin", ':');
    strv_each (folder, &folders) {
        autofree char *candidate = path_join(folder, name);
        if (folder[0] == '/' && is_program(candidate))
            return TAKE(candidate);
    }
    return NULL;
}

char *agent_find(const struct agent *agent, const struct places *places)
{
    const char *program = json_string(agent->json, "program", agent->name);
    if (text_is(program, "$SHELL"))
        return xstrdup(is_program(places->shell) ? places->shell : "/bin/sh");
    if (!strchr(program, '/'))
        return agent_search_path(program);
    autofree char *path = path_expand(program, places->home, "/");
    return is_program(path) ? TAKE(path) : NULL;
}

char *agent_host_path(const cJSON *object, const char *key, const struct places *places)
{
    autostrv struct strv choices = {0}, paths = {0};
    json_strings(object, key, &choices);
    strv_each (choice, &choices)
        builtin_expand(choice, places->home, &paths);
    return paths.count ? xstrdup(paths.items[0]) : NULL;
}

char *agent_host_folder(const struct agent *agent, const struct places *places)
{
    return agent_host_path(agent->json, "host_folder", places);
}

char *agent_host_login(const struct agent *agent, const struct places *places)
{
    char *own = agent_host_path(json_get(agent->json, "login"), "host_folder", places);
    return own ? own : agent_host_folder(agent, places);
}
