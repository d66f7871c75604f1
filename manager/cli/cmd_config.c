/* box config: a box's saved settings. */
#include "cli/create.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "registry/run_lock.h"
#include "sandbox/plan/layers.h"
#include "sandbox/policy/given.h"
#include "sandbox/policy/tenant.h"

#include <stdio.h>
#include <string.h>

/* Lists add up between layers, so someone may well expect that here, and lose a denial unawares. */
static void note_dropped(const char *key, const cJSON *before, const cJSON *after,
                         struct strv *notices)
{
    const cJSON *old, *kept;
    cJSON_ArrayForEach (old, before) {
        bool stays = false;
        cJSON_ArrayForEach (kept, after)
            stays |=
                old->string ? text_is(old->string, kept->string) : cJSON_Compare(old, kept, true);
        const char *name = old->string ? old->string : cJSON_GetStringValue(old);
        if (!stays && name)
            strv_add_owned(
                notices,
                xformat("%s no longer has '%s'; to keep it, give all values at once", key, name));
    }
}

int config_save(struct cli *cli, const char *id, const struct policy *given, const char *unset)
{
    autorecord struct record record = {0};
    autoagent struct agent agent = {0};
    const struct rule *wanted = policy_last(given, OPT_AGENT);
    if (given_refuse_saving(given, &cli->err) < 0)
        return -1;
    if (policy_last(given, OPT_TENANT))
        return fail(&cli->err, "a box stays with the tenant that made it; " TENANT_ADVICE);
    if (wanted && agent_load(&cli->op.places, wanted->value, &agent, &cli->err) < 0)
        return -1;
    autostrv struct strv profiles = {0};
    layers_profile_names(&cli->op.places, &profiles);
    autofree char *known = strv_join(&profiles, ", ");
    policy_each (rule, given, OPT_PROFILE)
        if (!strv_has(&profiles, rule->value))
            return fail(&cli->err, "there is no profile '%s'; choose one of %s", rule->value,
                        known);
    autoclose int lock = registry_lock(&cli->op.places, &cli->err);
    if (lock < 0 || registry_load(&cli->op.places, id, &record, &cli->err) < 0)
        return -1;
    if (record.problem)
        return fail(&cli->err, "%s", record.problem);
    if (!cJSON_IsObject(json_get(record.json, "settings")))
        json_set(record.json, "settings", cJSON_CreateObject());
    cJSON *settings = json_get(record.json, "settings");
    autojson cJSON *values = policy_to_json(given);
    const cJSON *value;
    autostrv struct strv notices = {0};
    cJSON_ArrayForEach (value, values) {
        note_dropped(value->string, json_get(settings, value->string), value, &notices);
        json_set(settings, value->string, cJSON_Duplicate(value, true));
    }
    if (unset)
        json_set(settings, unset, NULL);
    if (registry_save(&cli->op.places, &record, &cli->err) < 0)
        return -1;
    say_all(&notices);
    return 0;
}

static int show(const struct cli *cli, const struct record *record)
{
    autojson cJSON *none = cJSON_CreateObject();
    const cJSON *settings = json_get(record->json, "settings"), *value;
    if (cli->flags[FLAG_JSON]) {
        print_json(settings ? settings : none);
        return 0;
    }
    cJSON_ArrayForEach (value, settings) {
        autofree char *key = text_escape(value->string), *text = json_print_shown(value);
        printf("%s = %s", key, text);
    }
    if (!settings || !settings->child)
        say("%s has no saved settings; `box config set KEY VALUE` saves one", record_name(record));
    return 0;
}

static int parse_values(struct cli *cli, const struct record *record, struct policy *given)
{
    const struct strv *words = &cli->words;
    int id = option_by_key(words->items[1], &cli->err);
    if (id < 0)
        return -1;
    if (words->count > 3 && !option_is_list(id))
        return fail(&cli->err, "\"%s\" takes one value", option_table[id].key);
    for (size_t i = 2; i < words->count; i++) {
        autostrv struct strv values = {0};
        strv_split(&values, words->items[i], option_takes_commas(id) ? ',' : '\0');
        if (!values.count)
            strv_add(&values, "");
        strv_each (value, &values)
            if (policy_add(given, id, value, "saved settings", &cli->err) < 0)
                return fail_in(&cli->err, "\"%s\"", option_table[id].key);
    }
    policy_anchor(given, cli->op.places.cwd, record->path);
    return 0;
}

/* Needs no box and changes nothing. */
int cmd_config_check(struct cli *cli)
{
    autolayers struct layers layers = {0};
    autoagent struct agent agent = {0};
    struct layers_input input = {&cli->op.places, NULL, NULL, &cli->op.policy};
    if (layers_load(&input, &layers, &cli->err) < 0)
        return MISUSED;
    const char *wanted = policy_text(&layers.policy, OPT_AGENT);
    if (wanted && agent_load(&cli->op.places, wanted, &agent, &cli->err) < 0)
        return MISUSED;
    autojson cJSON *json = cli->flags[FLAG_JSON] ? policy_to_json(&layers.policy) : NULL;
    if (json)
        print_json(json);
    return 0;
}

static int find_usable(struct cli *cli, struct record *record)
{
    if (target_find(cli, false, record) < 0)
        return -1;
    return record->problem ? fail(&cli->err, "%s", record->problem) : 0;
}

int cmd_config_show(struct cli *cli)
{
    autorecord struct record record = {0};
    return find_usable(cli, &record) < 0 ? FAILED : show(cli, &record);
}

int cmd_config_change(struct cli *cli)
{
    const struct strv *words = &cli->words;
    bool sets = text_is(words->items[0], "set");
    autorecord struct record record = {0};
    autopolicy struct policy given = {0};
    struct run_holder holder;
    if (find_usable(cli, &record) < 0)
        return FAILED;
    if (sets ? parse_values(cli, &record, &given) < 0
             : !json_get(json_get(record.json, "settings"), words->items[1]) &&
                   option_by_key(words->items[1], &cli->err) < 0)
        return MISUSED;
    if (config_save(cli, record.id, &given, sets ? NULL : words->items[1]) < 0)
        return FAILED;
    if (run_lock_is_held(&cli->op.places, record.id, &holder))
        say("saved; it applies when the box next starts");
    return 0;
}
