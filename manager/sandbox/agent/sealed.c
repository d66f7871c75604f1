/* Which key belongs to which hosts, and the environment of a sealed box. */
#include "sandbox/agent/sealed.h"

#include "base/text.h"
#include "sandbox/policy/net_options.h"
#include "session/net/hosts.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define NO_KEY "box_has_left_this_key_out"

void sealed_notice(struct seal *seal, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    autofree char *line = xformat("sealed: %s", text);
    strv_add_unique(&seal->notices, line);
}

static bool is_listed(const cJSON *object, const char *key, const char *name)
{
    autostrv struct strv patterns = {0};
    json_strings(object, key, &patterns);
    strv_each (pattern, &patterns)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

bool sealed_is_harmless(const struct seal *seal, const char *variable)
{
    return is_listed(seal->rules, "env", variable);
}

static void note_value(struct seal *seal, const char *value)
{
    /* A dummy, such as a local server's name, also stands where there is no secret. */
    bool is_dummy = strlen(value) < (strpbrk(value, "0123456789") ? 8 : 16);
    if (!is_dummy && seal->values.count < (size_t)4 * SEALED_KEYS_MAX)
        strv_add_unique(&seal->values, value);
}

bool sealed_holds_key(const struct seal *seal, const char *text, size_t len)
{
    strv_each (value, &seal->values)
        if (memmem(text, len, value, strlen(value)))
            return true;
    return false;
}

void sealed_add_to_provider(struct seal *seal, const char *id, const char *list, const char *text)
{
    if (!json_get(seal->providers, id))
        json_set(seal->providers, id, cJSON_CreateObject());
    cJSON *provider = json_get(seal->providers, id);
    if (!json_get(provider, list))
        json_set(provider, list, cJSON_CreateArray());
    cJSON_AddItemToArray(json_get(provider, list), cJSON_CreateString(text));
}

/* The length of the reference that `text` starts with, in one of the forms like "${NAME}"; or 0. */
static size_t read_reference(const struct seal *seal, const char *text, char **name)
{
    const cJSON *forms = json_get(seal->rules, "references"), *form;
    cJSON_ArrayForEach (form, forms) {
        const char *hole = strstr(form->valuestring, "NAME");
        size_t before = hole ? (size_t)(hole - form->valuestring) : 0;
        if (!before || strncmp(text, form->valuestring, before) != 0)
            continue;
        size_t len = strspn(text + before, NAME_CHARACTERS);
        const char *after = hole + strlen("NAME");
        if (len && text_starts(text + before + len, after)) {
            *name = xstrndup(text + before, len);
            return before + len + strlen(after);
        }
    }
    return 0;
}

/* Fills in the variables, and adds their names to `used`. NULL if one is not set. */
static char *expand(const struct seal *seal, const char *text, struct strv *used)
{
    autobuf struct buf made = {0};
    while (*text) {
        autofree char *name = NULL;
        size_t len = read_reference(seal, text, &name);
        if (!len) {
            buf_add_char(&made, *text++);
            continue;
        }
        const char *value = strv_get(&seal->variables, name);
        strv_add(used, name);
        if (!value)
            return NULL;
        buf_add_text(&made, value);
        text += len;
    }
    return buf_take(&made);
}

static bool add_url_host(const char *url, struct strv *hosts)
{
    struct endpoint server;
    const char *rest = text_starts(url, "https://") ? url + strlen("https://") : NULL;
    if (!rest || !endpoint_parse(rest, strcspn(rest, "/?#"), 443, &server))
        return false;
    strv_add_unique(hosts, endpoint_print(&server).text);
    return true;
}

/* A base URL of the user's takes the place of the profile's hosts. Returns whether there is one. */
static bool find_hosts(const struct seal *seal, const cJSON *provider, struct strv *hosts)
{
    autostrv struct strv urls = {0}, names = {0}, own = {0};
    json_strings(provider, "urls", &urls);
    json_strings(provider, "base_url", &names);
    strv_each (name, &names)
        if (strv_get(&seal->variables, name))
            strv_add(&urls, strv_get(&seal->variables, name));
    strv_each (url, &urls) {
        autostrv struct strv used = {0};
        autofree char *full = expand(seal, url, &used);
        if (full)
            add_url_host(full, hosts);
    }
    if (!urls.count)
        json_strings(provider, "hosts", &own);
    strv_each (host, &own)
        strv_add_unique(hosts, host);
    return urls.count;
}

static char *make_placeholder(struct seal *seal, const char *where, const char *value,
                              const struct strv *hosts, bool has_url)
{
    struct error err;
    note_value(seal, value);
    if (!hosts->count && has_url) {
        sealed_notice(seal,
                      "%s is left out, as its base URL is not like https://HOST/; a server on this "
                      "machine that needs no key works with --host-port PORT",
                      where);
        return xstrdup(NO_KEY); /* agents want some key even for such a server */
    }
    if (!hosts->count) {
        sealed_notice(seal,
                      "%s is left out, as its host is unknown; give it as a variable, with "
                      "--secret NAME@HOST",
                      where);
        return NULL;
    }
    if (++seal->key_count > SEALED_KEYS_MAX) {
        sealed_notice(seal, "keys after the first %d are left out", SEALED_KEYS_MAX);
        return NULL;
    }
    char *placeholder =
        seal->mint ? seal->mint(seal->config, where, value, hosts, &err) : xstrdup(NO_KEY);
    if (!placeholder) {
        sealed_notice(seal, "%s, so it is left out", err.text);
        return NULL;
    }
    strv_each (host, hosts)
        strv_add_unique(&seal->hosts, host);
    return placeholder;
}

char *sealed_replace(struct seal *seal, const char *id, const char *where, const char *text)
{
    autostrv struct strv used = {0}, hosts = {0};
    if (is_listed(seal->rules, "commands", text)) {
        sealed_notice(seal,
                      "%s is left out, as it comes from a command or file; have it name a "
                      "variable, and set that under \"secrets\" in box-policy(5)",
                      where);
        return NULL;
    }
    autofree char *value = expand(seal, text, &used);
    if (used.count && strv_has(&seal->secrets, used.items[used.count - 1]))
        return xstrdup(text); /* the agent fills in that secret's placeholder */
    if (!value)
        sealed_notice(seal, "%s is left out, as %s is not set; export it first", where,
                      used.items[used.count - 1]);
    if (!value || !*value)
        return NULL;
    strv_each (name, &used)
        note_value(seal, strv_get(&seal->variables, name));
    bool has_url = find_hosts(seal, json_get(seal->providers, id), &hosts);
    return make_placeholder(seal, where, value, &hosts, has_url);
}

static bool is_passed_on(const struct policy *policy, const char *name)
{
    bool passed = false;
    policy_each (rule, policy, OPT_ALLOW_ENV)
        passed |= fnmatch(rule->value, name, 0) == 0;
    return passed;
}

/* Keeps to deny_env, and leaves the policy's secrets to the policy. A tenant gets only the keys
 * that allow_env names. */
static void read_variables(struct seal *seal)
{
    policy_each (rule, seal->policy, OPT_SECRETS)
        strv_add_owned(&seal->secrets, xstrndup(rule->value, strcspn(rule->value, "@")));
    for (char **pair = environ; *pair; pair++) {
        autofree char *name = xstrndup(*pair, strcspn(*pair, "="));
        bool usable = strlen(*pair) > strlen(name) + 1 && !strv_has(&seal->secrets, name);
        policy_each (rule, seal->policy, OPT_DENY_ENV)
            usable &= fnmatch(rule->value, name, 0) != 0;
        if (usable && (!seal->places->tenant || is_passed_on(seal->policy, name)))
            strv_put(&seal->variables, *pair);
    }
    const cJSON *own = json_get(seal->agent->json, "env"), *variable;
    cJSON_ArrayForEach (variable, own)
        strv_set(&seal->variables, variable->string, variable->valuestring);
}

static void list_of_all_providers(const struct seal *seal, const char *key, struct strv *names)
{
    autostrv struct strv all = {0};
    const cJSON *provider;
    cJSON_ArrayForEach (provider, seal->providers)
        json_strings(provider, key, &all);
    strv_each (name, &all)
        strv_add_unique(names, name);
}

static void seal_key_variable(struct seal *seal, const char *name)
{
    const char *value = strv_get(&seal->variables, name);
    autostrv struct strv hosts = {0};
    bool has_url = false;
    const cJSON *provider;
    cJSON_ArrayForEach (provider, seal->providers)
        if (value && is_listed(provider, "keys", name))
            has_url |= find_hosts(seal, provider, &hosts);
    autofree char *placeholder =
        value ? make_placeholder(seal, name, value, &hosts, has_url) : NULL;
    if (placeholder)
        strv_set(&seal->env, name, placeholder);
    else if (!strv_has(&seal->secrets, name))
        strv_add_unique(&seal->withheld, name);
}

/* Base URLs are fixed at the start, since the keys are bound to them. */
static void seal_variables(struct seal *seal)
{
    autostrv struct strv keys = {0}, urls = {0};
    list_of_all_providers(seal, "keys", &keys);
    list_of_all_providers(seal, "base_url", &urls);
    strv_each (name, &keys)
        seal_key_variable(seal, name);
    strv_each (name, &urls) {
        const char *url = strv_get(&seal->variables, name);
        if (url && !strpbrk(url, "@?") && !sealed_holds_key(seal, url, strlen(url)))
            strv_set(&seal->env, name, url);
    }
}

static bool is_settled(const struct seal *seal, const char *name)
{
    return strv_get(&seal->env, name) || strv_has(&seal->secrets, name) ||
           strv_has(&seal->withheld, name);
}

/* Whatever else the agent is usually given may be a key. */
static void withhold_unknown(struct seal *seal)
{
    const cJSON *usual = json_get(seal->agent->json, "policy");
    strv_each (pair, &seal->variables) {
        autofree char *name = xstrndup(pair, strcspn(pair, "="));
        if (is_settled(seal, name) || !is_listed(usual, "allow_env", name) ||
            sealed_is_harmless(seal, name))
            continue;
        sealed_notice(seal,
                      "%s is left out, as it may be a key for an unknown host; add --secret "
                      "%s@HOST, or see \"sealed\" in box-agent(5)",
                      name, name);
        if (strstr(name, "KEY") || strstr(name, "TOKEN"))
            note_value(seal, pair + strlen(name) + 1);
        strv_add(&seal->withheld, name);
    }
}

static void withhold_copies(struct seal *seal)
{
    strv_each (pair, &seal->variables) {
        autofree char *name = xstrndup(pair, strcspn(pair, "="));
        const char *value = pair + strlen(name) + 1;
        if (is_settled(seal, name) || !sealed_holds_key(seal, value, strlen(value)))
            continue;
        /* An exported function has a name that a policy cannot spell. */
        for (char *c = name; *(c += strspn(c, NAME_CHARACTERS)); c++)
            *c = '*';
        strv_add(&seal->withheld, name);
    }
}

void sealed_survey(struct seal *seal)
{
    seal->rules = json_get(seal->agent->json, "sealed");
    const cJSON *known = json_get(seal->rules, "providers");
    seal->providers = known ? cJSON_Duplicate(known, true) : cJSON_CreateObject();
    read_variables(seal);
    autojson cJSON *files = sealed_read_settings(seal);
    seal_variables(seal);
    withhold_unknown(seal);
    sealed_write_login(seal);
    sealed_write_settings(seal, files);
    withhold_copies(seal);
    /* The shell has no provider, and so lacks no key. */
    if (!seal->hosts.count && !seal->secrets.count && !text_is(seal->agent->name, "shell"))
        sealed_notice(seal,
                      "there is no usable API key for %s, so no provider is allowed; export one, "
                      "or save one with %s on the host",
                      seal->agent->name, seal->agent->name);
}

void sealed_narrow_policy(const struct agent *agent, struct policy *policy)
{
    autofree char *layer = xformat("agent %s", agent->name);
    autostrv struct strv harmless = {0};
    struct policy narrow = {0};
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++)
        if (rule->option != OPT_ALLOW_ENV || !text_is(rule->layer, layer))
            policy_add_rule(&narrow, rule);
    json_strings(json_get(agent->json, "sealed"), "env", &harmless);
    strv_each (name, &harmless)
        policy_add_rule(&narrow, &(struct rule){OPT_ALLOW_ENV, (char *)name, layer});
    policy_free(policy);
    *policy = narrow;
}

void sealed_free(struct seal *seal)
{
    struct strv *lists[] = {&seal->env,     &seal->withheld,  &seal->settings,
                            &seal->login,   &seal->hosts,     &seal->values,
                            &seal->notices, &seal->variables, &seal->secrets};
    for (size_t i = 0; i < COUNT(lists); i++)
        strv_free(lists[i]);
    json_free(&seal->providers);
}
