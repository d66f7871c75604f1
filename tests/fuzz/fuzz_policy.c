/* What people write: JSON with comments as a policy, a profile, an agent or a host-runs list; the
 * value of a flag; and an agent's TOML. What box prints of each, it reads back the same. */
#include "scratch.h"

#include "base/text.h"
#include "project/hostruns/list.h"
#include "sandbox/agent/agent_format.h"
#include "sandbox/agent/sealed_toml.h"
#include "sandbox/plan/layers.h"

#include <fnmatch.h>

static void check_stored_form(const struct policy *policy)
{
    autopolicy struct policy again = {0};
    struct error err;
    autojson cJSON *stored = policy_to_json(policy);
    autofree char *text = json_print(stored, false), *modes = policy_modes(policy);
    autojson cJSON *read = json_parse(text, strlen(text), &err);
    assert(read && policy_add_json(&again, read, "saved", &err) == 0);
    autojson cJSON *stored_again = policy_to_json(&again);
    autofree char *text_again = json_print(stored_again, false);
    assert(text_is(text, text_again));
}

static void try_policy(const struct config_text *file)
{
    autopolicy struct policy policy = {0};
    struct error err;
    if (layers_add_file(&policy, file, "layer", &err) < 0) {
        assert(text_starts(err.text, "file"));
        return;
    }
    check_stored_form(&policy);
}

static void try_agent(const struct config_text *file)
{
    struct error err;
    if (agent_format_check(file, &err) < 0)
        return;
    autoagent struct agent agent = {xstrdup("own"), cJSON_CreateObject()};
    autostrv struct strv args = {0}, argv = {0};
    agent_merge(agent.json, file->json);
    assert(agent_format_check(&(struct config_text){.name = "merged", .json = agent.json}, &err) ==
           0);
    struct agent_call call = {"/bin/own",
                              "a prompt",
                              .session_id = "id",
                              .args = &args,
                              .project = scratch_folder(),
                              .briefing = "rules",
                              .confined = true};
    if (agent_command(&agent, &call, &argv, &err) == 0)
        assert(argv.count);
}

/* The list's shortcuts find just the rules that fnmatch does. Its own texts serve as names. */
static void try_host_runs(const struct buf *bytes)
{
    autofree char *path = scratch_write("host-runs.json", bytes->data, bytes->len);
    struct places places = {.home = scratch_folder(), .config = scratch_folder()};
    autohostrunslist struct hostruns_list list = {0};
    struct error err;
    if (hostruns_list_load(&places, &list, &err) < 0)
        return;
    const char *name = list.rules[list.count - 1].why;
    size_t wanted = 0, found = 0;
    for (size_t i = 0; i < list.count; i++)
        wanted += fnmatch(list.rules[i].first, name, 0) == 0;
    for (const struct hostruns_rule *rule = NULL; (rule = hostruns_list_match(&list, name, rule));)
        found++;
    assert(found == wanted || !*name);
    hostruns_list_removal(&list, name);
}

static void try_json(const struct buf *bytes)
{
    autoconfig struct config_text file = {0}, again = {0};
    autobuf struct buf dressed = {0};
    struct error err;
    if (config_text_parse("file", bytes, &file, &err) < 0) {
        assert(text_starts(err.text, "file:"));
        return;
    }
    buf_printf(&dressed, "\ufeff/* { */ // \"\r\n%s\n# }", buf_text(bytes));
    assert(config_text_parse("file", &dressed, &again, &err) == 0);
    autofree char *text = json_print(file.json, false), *same = json_print(again.json, false);
    assert(text_is(text, same));
    try_policy(&file);
    try_agent(&file);
    if (json_get(file.json, "files"))
        try_host_runs(bytes);
}

/* KEY=VALUE. A value in its standard form stays as it is. */
static void try_flag(const char *text)
{
    autofree char *key = xstrndup(text, strcspn(text, "="));
    autopolicy struct policy policy = {0};
    struct error err;
    int id = text[strlen(key)] ? option_by_key(key, &err) : -1;
    if (id < 0 || policy_add(&policy, id, text + strlen(key) + 1, "flag", &err) < 0)
        return;
    autofree char *again = option_normalize(id, policy.rules->value, &err);
    assert(text_is(again, policy.rules->value));
    autofree char *flag = policy_flag(policy.rules);
    assert(!strpbrk(flag, "\033\n"));
    policy_anchor(&policy, "/project/sub", "/project");
    check_stored_form(&policy);
}

static void try_toml(const char *text)
{
    autostrv struct strv skipped = {0}, skipped_again = {0};
    autojson cJSON *json = sealed_toml_parse(text, &skipped);
    autofree char *printed = sealed_toml_print(json);
    autojson cJSON *again = sealed_toml_parse(printed, &skipped_again);
    assert(!skipped_again.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf bytes = {0};
    if (!size)
        return 0;
    buf_add(&bytes, data + 1, size - 1);
    if (data[0] == 'f')
        try_flag(buf_text(&bytes));
    else if (data[0] == 't')
        try_toml(buf_text(&bytes));
    else
        try_json(&bytes);
    return 0;
}
