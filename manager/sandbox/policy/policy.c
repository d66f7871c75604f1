#include "sandbox/policy/policy.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/policy/net_options.h"

#include <stdlib.h>
#include <string.h>

const struct rule *policy_next(const struct policy *policy, enum option_id id,
                               const struct rule *after)
{
    for (size_t i = after ? (size_t)(after - policy->rules) + 1 : 0; i < policy->count; i++)
        if (policy->rules[i].option == id)
            return &policy->rules[i];
    return NULL;
}

/* For allow_net, lists add up, but true and false replace all that is before them. */
static void drop_network_rules(struct policy *policy)
{
    size_t kept = 0;
    for (size_t i = 0; i < policy->count; i++) {
        struct rule *rule = &policy->rules[i];
        if (rule->option != OPT_ALLOW_NET) {
            policy->rules[kept++] = *rule;
            continue;
        }
        free(rule->value);
        free(rule->layer);
    }
    policy->count = kept;
}

void policy_add_rule(struct policy *policy, const struct rule *rule)
{
    struct rule copy = {rule->option, xstrdup(rule->value), xstrdup(rule->layer)};
    if (copy.option == OPT_ALLOW_NET && net_is_switch(copy.value))
        drop_network_rules(policy);
    if (policy->count % 64 == 0)
        policy->rules = xresize(policy->rules, policy->count + 64, sizeof(copy));
    policy->rules[policy->count++] = copy;
}

int policy_add(struct policy *policy, enum option_id id, const char *value, const char *layer,
               struct error *err)
{
    if (policy->count >= POLICY_RULES_MAX)
        return fail(err, "a policy holds at most %d values; use globs or folders",
                    POLICY_RULES_MAX);
    autofree char *standard = option_normalize(id, value, err);
    if (!standard)
        return -1;
    policy_add_rule(policy, &(struct rule){id, standard, (char *)layer});
    return 0;
}

void policy_extend(struct policy *policy, const struct policy *later)
{
    for (size_t i = 0; i < later->count; i++)
        policy_add_rule(policy, &later->rules[i]);
}

/* A JSON value as text, or NULL if the option takes another type. */
static char *value_text(enum option_type type, const cJSON *item)
{
    if (type == TYPE_SWITCH)
        return cJSON_IsBool(item) ? xstrdup(cJSON_IsTrue(item) ? "true" : "false") : NULL;
    if (type == TYPE_SECONDS || type == TYPE_NUMBER || (type == TYPE_PORTS && cJSON_IsNumber(item)))
        return cJSON_IsNumber(item) ? xformat("%.13g", item->valuedouble) : NULL;
    if (!cJSON_IsString(item) || (type == TYPE_HOSTS && net_is_switch(item->valuestring)))
        return NULL;
    return type == TYPE_PAIRS ? xformat("%s=%s", item->string, item->valuestring)
                              : xstrdup(item->valuestring);
}

static int wrong_type(enum option_id id, struct error *err)
{
    static const char *const wanted[] = {
        [TYPE_SWITCH] = "true or false, without quotes",
        [TYPE_SECONDS] = "a number of seconds, without quotes",
        [TYPE_NUMBER] = "a whole number, without quotes",
        [TYPE_TEXT] = "a string",
        [TYPE_PATHS] = "a list of strings, like [\"~/data\"]",
        [TYPE_VOLUMES] = "a list of strings, like [\"~/data:/data:ro\"]",
        [TYPE_NAMES] = "a list of strings",
        [TYPE_HOSTS] =
            "a list of hosts, like [\"example.com\"]; allow_net also true or false, without quotes",
        [TYPE_PORTS] = "a list of ports, like [3000]",
        [TYPE_SECRETS] = "an object, like {\"API_KEY\": {\"hosts\": [\"api.example.com\"]}}",
        [TYPE_PAIRS] = "an object of strings, like {\"NAME\": \"value\"}",
    };
    return fail(err, "\"%s\" takes %s", option_table[id].key, wanted[option_table[id].type]);
}

static int add_value(struct policy *policy, enum option_id id, const cJSON *item, const char *layer,
                     struct error *err)
{
    autofree char *text = value_text(option_table[id].type, item);
    if (!text || (option_table[id].type == TYPE_PAIRS && strchr(item->string, '=')))
        return wrong_type(id, err);
    if (policy_add(policy, id, text, layer, err) < 0)
        return fail_in(err, "\"%s\"", option_table[id].key);
    return 0;
}

static int add_secrets(struct policy *policy, const cJSON *object, const char *layer,
                       struct error *err)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        autofree char *text = secret_rule_from_json(member, err);
        if (!text || policy_add(policy, OPT_SECRETS, text, layer, err) < 0)
            return fail_in(err, "\"secrets\"");
    }
    return 0;
}

int policy_add_item(struct policy *policy, const cJSON *item, const char *layer, struct error *err)
{
    if (text_is(item->string, "$schema"))
        return 0;
    if (text_is(item->string, "version")) {
        if (cJSON_IsNumber(item) && item->valuedouble > POLICY_VERSION)
            return fail(err, "this is format %g, for a newer box; upgrade box", item->valuedouble);
        return cJSON_IsNumber(item) && item->valueint == POLICY_VERSION
                   ? 0
                   : fail(err, "\"version\" must be %d", POLICY_VERSION);
    }
    int id = option_by_key(item->string, err);
    if (id < 0)
        return -1;
    if (id == OPT_ALLOW_NET && (cJSON_IsBool(item) || (cJSON_IsArray(item) && !item->child)))
        return policy_add(policy, id,
                          cJSON_IsArray(item)  ? ""
                          : cJSON_IsTrue(item) ? "true"
                                               : "false",
                          layer, err);
    /* It reads as "nothing", and would count as no list. */
    if (id == OPT_ALLOW_COMMANDS && cJSON_IsArray(item) && !item->child)
        return fail(err, "\"allow_commands\" is empty; name a program, leave the key out to allow "
                         "all, or refuse all with \"deny_commands\": [\"*\"]");
    if (id == OPT_SECRETS && cJSON_IsObject(item))
        return add_secrets(policy, item, layer, err);
    bool pairs = option_table[id].type == TYPE_PAIRS;
    /* A list of one may be written without its brackets. */
    if (!pairs && (!option_is_list(id) || cJSON_IsString(item) || cJSON_IsNumber(item)))
        return add_value(policy, id, item, layer, err);
    if (pairs ? !cJSON_IsObject(item) : !cJSON_IsArray(item))
        return wrong_type(id, err);
    const cJSON *element;
    cJSON_ArrayForEach (element, item)
        if (add_value(policy, id, element, layer, err) < 0)
            return -1;
    return 0;
}

int policy_add_json(struct policy *policy, const cJSON *object, const char *layer,
                    struct error *err)
{
    const cJSON *item;
    if (object && !cJSON_IsObject(object))
        return fail(err, "%s: a policy is an object in { }", layer);
    cJSON_ArrayForEach (item, object)
        if (policy_add_item(policy, item, layer, err) < 0)
            return fail_in(err, "%s", layer);
    return 0;
}

static cJSON *option_to_json(const struct policy *policy, enum option_id id)
{
    enum option_type type = option_table[id].type;
    if (type == TYPE_SWITCH || (id == OPT_ALLOW_NET && net_is_switch(policy_text(policy, id))))
        return cJSON_CreateBool(policy_is_on(policy, id));
    if (type == TYPE_SECONDS || type == TYPE_NUMBER)
        return cJSON_CreateNumber(strtod(policy_text(policy, id), NULL));
    if (type == TYPE_TEXT)
        return cJSON_CreateString(policy_text(policy, id));
    cJSON *list =
        type == TYPE_PAIRS || type == TYPE_SECRETS ? cJSON_CreateObject() : cJSON_CreateArray();
    autostrv struct strv seen = {0};
    policy_each (rule, policy, id) {
        autosecret struct secret_rule secret = {0};
        struct error unused;
        if (id == OPT_ALLOW_NET &&
            (net_is_switch(rule->value) || text_is(rule->value, NET_EMPTY_LIST)))
            continue;
        if (type == TYPE_SECRETS && secret_rule_parse(rule->value, &secret, &unused) == 0) {
            json_set(list, secret.name, secret_rule_to_json(&secret));
        } else if (type == TYPE_PAIRS) {
            autofree char *name = xstrndup(rule->value, strcspn(rule->value, "="));
            json_set_string(list, name, rule->value + strlen(name) + 1);
        } else if (!strv_has(&seen, rule->value)) {
            strv_add(&seen, rule->value);
            cJSON_AddItemToArray(list, cJSON_CreateString(rule->value));
        }
    }
    return list;
}

cJSON *policy_to_json(const struct policy *policy)
{
    cJSON *object = cJSON_CreateObject();
    for (int id = 0; id < OPT_COUNT; id++)
        if (policy_last(policy, id))
            json_set(object, option_table[id].key, option_to_json(policy, id));
    return object;
}

const struct rule *policy_last(const struct policy *policy, enum option_id id)
{
    for (size_t i = policy->count; i-- > 0;)
        if (policy->rules[i].option == id)
            return &policy->rules[i];
    return NULL;
}

const char *policy_text(const struct policy *policy, enum option_id id)
{
    const struct rule *rule = policy_last(policy, id);
    return rule ? rule->value : option_table[id].base;
}

bool policy_is_on(const struct policy *policy, enum option_id id)
{
    return text_is(policy_text(policy, id), "true");
}

uint64_t policy_ms(const struct policy *policy, enum option_id id)
{
    const char *text = policy_text(policy, id);
    /* Without the locale, which the menu sets and which may want a comma. */
    uint64_t ms = text ? strtoull(text, NULL, 10) * 1000 : 0;
    const char *digit = text ? strchr(text, '.') : NULL;
    for (uint64_t worth = 100; digit && *++digit && worth; worth /= 10)
        ms += worth * (uint64_t)(*digit - '0');
    return ms;
}

uint64_t policy_number(const struct policy *policy, enum option_id id)
{
    return policy_ms(policy, id) / 1000;
}

bool policy_has(const struct policy *policy, enum option_id id, const char *value)
{
    if (option_table[id].type == TYPE_SWITCH)
        return policy_is_on(policy, id) == text_is(value, "true");
    if (!option_is_list(id) || (id == OPT_ALLOW_NET && net_is_switch(value)))
        return text_is(policy_text(policy, id), value);
    policy_each (rule, policy, id)
        if (text_is(rule->value, value))
            return true;
    return false;
}

static char *anchored(const char *path, const char *cwd, const char *project)
{
    /* "**" at the start means anywhere in the project, from whichever folder it is said. */
    if (path_within(path, "~") || text_starts(path, "**/"))
        return xstrdup(path);
    autofree char *joined = path_expand(path, "/", cwd ? cwd : "/"), *absolute = path_clean(joined);
    const char *inside = project ? path_below(absolute, project) : NULL;
    if (!inside)
        return TAKE(absolute);
    return path_within(inside, "~") ? path_join(".", inside) : xstrdup(*inside ? inside : ".");
}

void policy_anchor(struct policy *policy, const char *cwd, const char *project)
{
    for (size_t i = 0; i < policy->count; i++) {
        struct rule *rule = &policy->rules[i];
        autovolume struct volume volume = {0};
        autofree char *given = NULL, *source = NULL;
        struct error unused;
        enum option_type type = option_table[rule->option].type;
        if (type == TYPE_PATHS) {
            given = rule->value;
            rule->value = anchored(given, cwd, project);
        } else if (type == TYPE_VOLUMES && volume_parse(rule->value, &volume, &unused) == 0) {
            given = rule->value;
            source = anchored(volume.source, cwd, project);
            rule->value = volume_print(source, &volume);
        }
    }
}

char *policy_flag(const struct rule *rule)
{
    const struct option_def *option = &option_table[rule->option];
    if (option->type == TYPE_SWITCH)
        return xformat("--%s%s", text_is(rule->value, "true") ? "" : "no-", option->flag);
    if (rule->option == OPT_ALLOW_NET && net_is_switch(rule->value))
        return xstrdup(text_is(rule->value, "true") ? "--net" : "--no-net");
    autofree char *value = text_quote(rule->value);
    return xformat("--%s %s", option->flag, value);
}

char *policy_modes(const struct policy *policy)
{
    autostrv struct strv modes = {0};
    if (policy_is_on(policy, OPT_HOME))
        strv_add(&modes, "home");
    if (policy_is_on(policy, OPT_X11))
        strv_add(&modes, "x11");
    if (policy_last(policy, OPT_VOLUMES) || policy_last(policy, OPT_ALLOW_READ) ||
        policy_last(policy, OPT_ALLOW_WRITE))
        strv_add(&modes, "volumes");
    if (text_is(policy_text(policy, OPT_ALLOW_NET), "false"))
        strv_add(&modes, "no-net");
    else if (policy_is_on(policy, OPT_SEALED))
        strv_add(&modes, "sealed");
    else if (net_mode_of(policy) == NET_FILTERED || policy_last(policy, OPT_DENY_NET))
        strv_add(&modes, "filtered");
    policy_each (rule, policy, OPT_PROFILE)
        if (!text_is(rule->value, "workspace"))
            strv_add_unique(&modes, rule->value);
    static const enum option_id alarming[] = {OPT_ALLOW_NESTED, OPT_ALLOW_ALL, OPT_NO_SANDBOX};
    for (size_t i = 0; i < COUNT(alarming); i++)
        if (policy_is_on(policy, alarming[i]))
            strv_add(&modes, option_table[alarming[i]].flag);
    return strv_join(&modes, ",");
}

void policy_free(struct policy *policy)
{
    for (size_t i = 0; i < policy->count; i++) {
        free(policy->rules[i].value);
        free(policy->rules[i].layer);
    }
    free(policy->rules);
    *policy = (struct policy){0};
}
