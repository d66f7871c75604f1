#include "sandbox/policy/environment.h"

#include "profiles/builtin.h"
#include "sandbox/policy/net_options.h"
#include "sandbox/policy/variable.h"

#include <string.h>

/* Copies the caller's variables that system.json lists as harmless, or that allow_env matches. */
static void add_allowed(const struct policy *policy, char *const *caller, struct strv *env)
{
    autojson cJSON *system = builtin_load("system");
    autostrv struct strv harmless = {0};
    json_strings(system, "env", &harmless);

    /* The host's proxy settings are of use only on the host's network. */
    if (net_mode_of(policy) == NET_HOST)
        json_strings(system, "network_env", &harmless);

    for (size_t i = 0; caller[i]; i++) {
        const char *pair = caller[i];
        if (!strchr(pair, '='))
            continue;

        autofree char *name = variable_name(pair);
        if (strv_has(&harmless, name) || policy_matches(policy, OPT_ALLOW_ENV, name))
            strv_put(env, pair);
    }
}

static void remove_denied(const struct policy *policy, struct strv *env)
{
    size_t i = 0;
    while (i < env->count) {
        autofree char *name = variable_name(env->items[i]);
        if (policy_matches(policy, OPT_DENY_ENV, name))
            strv_remove(env, i);
        else
            i++;
    }
}

void environment_build(const struct policy *policy, const struct strv *fixed, char *const *caller,
                       struct strv *env)
{
    add_allowed(policy, caller, env);

    strv_each (pair, fixed)
        strv_put(env, pair);
    policy_each (rule, policy, OPT_ENV)
        strv_put(env, rule->value);

    remove_denied(policy, env);
}
