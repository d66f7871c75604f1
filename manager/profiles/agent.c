#include "profiles/agent.h"

#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's limit for one argument, less room for a prefix. */
enum {
    PROMPT_MAX = 128 * 1024 - 16
};

void agent_names(const struct places *places, struct strv *names)
{
    autojson cJSON *system = builtin_load("system");
    (void)places;
    json_strings(system, "agents", names);
    strv_add_unique(names, "shell");
}

int agent_load(const struct places *places, const char *name, struct agent *agent,
               struct error *err)
{
    autofree char *file = path_join("agents", name);
    cJSON *json = builtin_load(file);
    if (!json) {
        autostrv struct strv names = {0};
        agent_names(places, &names);
        autofree char *list = strv_join(&names, ", ");
        return fail(err, "there is no agent '%s'; choose one of %s", name, list);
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

char *agent_host_folder(const struct agent *agent, const struct places *places)
{
    autostrv struct strv choices = {0}, paths = {0};
    json_strings(agent->json, "host_folder", &choices);
    strv_each (choice, &choices)
        builtin_expand(choice, places->home, &paths);
    return paths.count ? xstrdup(paths.items[0]) : NULL;
}

/* Adds a word, with `value` in place of `hole`. The value is never searched for holes. */
static void add_filled(struct strv *argv, const char *word, const char *hole, const char *value)
{
    const char *at = strstr(word, hole);
    if (at)
        strv_add_owned(argv, xformat("%.*s%s%s", (int)(at - word), word, value, at + strlen(hole)));
    else
        strv_add(argv, word);
}

static char *prepared_prompt(const struct agent *agent, const struct agent_call *call)
{
    const char *prompt = call->prompt ? call->prompt : "";
    const char *prefix =
        call->piped_input ? json_string(agent->json, "prompt_after_input", "") : "";
    if (!*prefix && *prompt && strchr(json_string(agent->json, "prompt_escape", ""), *prompt))
        prefix = " ";
    return xformat("%s%s", prefix, prompt);
}

int agent_command(const struct agent *agent, const struct agent_call *call, struct strv *argv,
                  struct error *err)
{
    autostrv struct strv words = {0}, session = {0};
    const char *form = call->prompt ? "prompt_args" : "args";
    json_strings(agent->json, form, &words);
    json_strings(agent->json, "session_args", &session);
    if (call->prompt && !words.count)
        return fail(err, "the agent %s has no \"prompt_args\", so it takes no -p", agent->name);
    if (call->prompt && strlen(call->prompt) > PROMPT_MAX)
        return fail(err, "the prompt is over 127 KiB; pipe the long part in instead");
    if (call->session_id && !(session.count && strv_has(&words, "{session}")))
        return fail(err, "the agent %s takes no --session-id; leave it out", agent->name);
    if (!strv_has(&words, "{args}"))
        strv_add(&words, "{args}");

    autofree char *prompt = prepared_prompt(agent, call);
    strv_add(argv, call->program);
    strv_each (word, &words) {
        if (text_is(word, "{args}"))
            strv_extend(argv, call->args);
        else if (!text_is(word, "{session}"))
            add_filled(argv, word, "{prompt}", prompt);
        else if (call->session_id)
            strv_each (part, &session)
                add_filled(argv, part, "{id}", call->session_id);
    }
    return 0;
}
