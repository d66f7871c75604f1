#include "sandbox/policy/environment.h"

#include "profiles/builtin.h"
#include "sandbox/policy/net_options.h"

#include <fnmatch.h>
#include <string.h>

static bool is_named(const struct policy *policy, enum option_id list, const char *name)
{
    policy_each (rule, policy, list)
        if (fnmatch(rule->value, name, 0) == 0)
            return true;
    return false;
}

static char *name_of(const char *pair)
{
    return xstrndup(pair, strcspn(pair, "="));
}

void environment_build(const struct policy *policy, const struct strv *fixed, char *const *caller,
                       struct strv *env)
{
    autojson cJSON *system = builtin_load("system");
    autostrv struct strv harmless = {0};
    json_strings(system, "env", &harmless);
    if (net_mode_of(policy) == NET_HOST)
        json_strings(system, "network_env", &harmless);
    for (; *caller; caller++) {
        autofree char *name = name_of(*caller);
        if (strchr(*caller, '=') &&
            (strv_has(&harmless, name) || is_named(policy, OPT_ALLOW_ENV, name)))
            strv_put(env, *caller);
    }
    strv_each (pair, fixed)
        strv_put(env, pair);
    policy_each (rule, policy, OPT_ENV)
        strv_put(env, rule->value);
    for (size_t i = env->count; i-- > 0;) {
        autofree char *name = name_of(env->items[i]);
        if (is_named(policy, OPT_DENY_ENV, name))
            strv_remove(env, i);
    }
}
