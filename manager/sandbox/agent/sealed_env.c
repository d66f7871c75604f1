/* The environment of a sealed box: placeholders for the known keys, and nothing else that may be
 * one. */
#include "sandbox/agent/sealed_internal.h"

#include "sandbox/policy/variable.h"

#include <string.h>
#include <unistd.h>

/* Whether one of the caller's variables may serve as a key or a base URL. */
static bool is_usable(const struct seal *seal, const char *name)
{
    if (strv_has(&seal->secrets, name) || policy_matches(seal->policy, OPT_DENY_ENV, name))
        return false;

    /* A tenant gets only the keys that allow_env names. */
    if (seal->places->tenant)
        return policy_matches(seal->policy, OPT_ALLOW_ENV, name);
    return true;
}

void sealed_env_read(struct seal *seal)
{
    /* The rule of a secret starts with NAME@. */
    policy_each (rule, seal->policy, OPT_SECRETS)
        strv_add_owned(&seal->secrets, xstrndup(rule->value, strcspn(rule->value, "@")));

    for (size_t i = 0; environ[i]; i++) {
        const char *pair = environ[i];
        autofree char *name = variable_name(pair);
        bool is_empty = variable_value(pair)[0] == '\0';
        if (!is_empty && is_usable(seal, name))
            strv_put(&seal->variables, pair);
    }

    const cJSON *profile_env = json_get(seal->agent->json, "env");
    const cJSON *variable;
    cJSON_ArrayForEach (variable, profile_env)
        strv_set(&seal->variables, variable->string, variable->valuestring);
}

/* Adds, once each, the names that any provider has in its list `key`. */
static void collect_from_providers(const struct seal *seal, const char *key, struct strv *names)
{
    autostrv struct strv all = {0};
    const cJSON *provider;
    cJSON_ArrayForEach (provider, seal->providers)
        json_strings(provider, key, &all);

    strv_each (name, &all)
        strv_add_unique(names, name);
}

/* Each key variable gets a placeholder or is withheld. That includes those that are not set now,
 * since the caller of a later job may have them. */
static void replace_keys(struct seal *seal)
{
    autostrv struct strv names = {0};
    collect_from_providers(seal, "keys", &names);

    strv_each (name, &names) {
        const char *value = strv_get(&seal->variables, name);
        autofree char *placeholder = NULL;
        if (value)
            placeholder = sealed_replace_variable(seal, name, value);

        if (placeholder)
            strv_set(&seal->env, name, placeholder);
        else if (!strv_has(&seal->secrets, name))
            strv_add_unique(&seal->withheld, name);
    }
}

/* Base URLs are fixed when the box starts, because the keys are bound to their hosts. */
static void set_base_urls(struct seal *seal)
{
    autostrv struct strv names = {0};
    collect_from_providers(seal, "base_url", &names);

    strv_each (name, &names) {
        const char *url = strv_get(&seal->variables, name);
        if (!url)
            continue;

        /* A URL can carry a credential before an @ or in its query. */
        if (strpbrk(url, "@?") || sealed_holds_key(seal, url, strlen(url)))
            continue;
        strv_set(&seal->env, name, url);
    }
}

/* Whether a variable already has a fixed value, is a secret of the policy, or is withheld. */
static bool is_handled(const struct seal *seal, const char *name)
{
    return strv_get(&seal->env, name) || strv_has(&seal->secrets, name) ||
           strv_has(&seal->withheld, name);
}

/* Any other variable that the agent normally gets may be a key, unless it is known to be harmless.
 */
static void withhold_unknown(struct seal *seal)
{
    const cJSON *agent_policy = json_get(seal->agent->json, "policy");

    strv_each (pair, &seal->variables) {
        autofree char *name = variable_name(pair);
        if (is_handled(seal, name) || sealed_is_harmless(seal, name))
            continue;
        if (!sealed_list_matches(agent_policy, "allow_env", name))
            continue;

        sealed_notice(seal,
                      "%s is left out, as it may be a key for an unknown host; add --secret "
                      "%s@HOST, or see \"sealed\" in box-agent(5)",
                      name, name);
        strv_add(&seal->withheld, name);

        if (strstr(name, "KEY") || strstr(name, "TOKEN"))
            sealed_record_key(seal, variable_value(pair));
    }
}

void sealed_env_replace(struct seal *seal)
{
    replace_keys(seal);
    set_base_urls(seal);
    withhold_unknown(seal);
}

void sealed_env_withhold_copies(struct seal *seal)
{
    strv_each (pair, &seal->variables) {
        autofree char *name = variable_name(pair);
        const char *value = variable_value(pair);
        if (is_handled(seal, name) || !sealed_holds_key(seal, value, strlen(value)))
            continue;

        /* An exported shell function has a name like BASH_FUNC_f%%, which deny_env cannot spell.
         * Wildcards in place of the odd characters make it a valid pattern. */
        for (char *c = name; *c; c++) {
            if (!strchr(VARIABLE_CHARACTERS, *c))
                *c = '*';
        }
        strv_add(&seal->withheld, name);
    }
}
