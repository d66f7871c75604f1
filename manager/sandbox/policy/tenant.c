#include "sandbox/policy/tenant.h"

#include "base/config_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/tenants.h"
#include "sandbox/policy/net_options.h"

#include <string.h>
#include <unistd.h>

/* A mistake in a file that names no tenant must not keep `box stop` and the like from working. */
static int add_configured(const struct places *places, struct policy *policy, struct error *err)
{
    autofree char *path = path_join(places->config, "config.json");
    autobuf struct buf bytes = {0};
    autoconfig struct config_text config = {0};
    if (file_read_trusted(path, CONFIG_SIZE_MAX, &bytes) < 0 ||
        !(strstr(buf_text(&bytes), "tenant") || strstr(buf_text(&bytes), "\\u00")))
        return 0;
    if (config_text_parse(path, &bytes, &config, err) < 0)
        return -1;
    const cJSON *item = json_get(config.json, "tenant");
    if (item && policy_add_item(policy, item, "config.json", err) < 0)
        return config_text_blame(&config, "tenant", err);
    return 0;
}

int tenant_choose(struct places *places, struct policy *flags, struct error *err)
{
    autopolicy struct policy naming = {0};
    struct policy rest = {0};
    for (const struct rule *rule = flags->rules; rule < flags->rules + flags->count; rule++)
        policy_add_rule(rule->option == OPT_TENANT ? &naming : &rest, rule);
    policy_free(flags);
    *flags = rest;
    if (!naming.count && !places->tenant && add_configured(places, &naming, err) < 0)
        return -1;
    return naming.count ? places_set_tenant(places, policy_text(&naming, OPT_TENANT), err) : 0;
}

static int check_apart(const struct places *places, const struct records *others, const char *path,
                       struct error *err)
{
    for (const struct record *box = others->items; box < others->items + others->count; box++) {
        if (!box->path)
            continue;
        const char *relation = text_is(path, box->path)       ? "is"
                               : path_within(path, box->path) ? "lies in"
                               : path_within(box->path, path) ? "holds"
                                                              : NULL;
        if (relation && access(box->path, F_OK) == 0)
            return fail(err,
                        "tenant_isolation: %s %s a project that is not the tenant %s's; use a "
                        "folder of its own",
                        path, relation, places->tenant);
    }
    /* A folder above it is shown without box's state. */
    if (path_within(path, places->state))
        return fail(err, "tenant_isolation: %s is box's own state; leave it out", path);
    return 0;
}

/* The host path that a rule lets a box use or a restore change, without links; or NULL. */
static char *granted_path(const struct places *places, const char *project,
                          const struct policy *policy, const struct rule *rule)
{
    autovolume struct volume volume = {0};
    autosecret struct secret_rule secret = {0};
    struct error unused;
    const char *given = NULL;
    if (rule->option == OPT_ALLOW_READ || rule->option == OPT_ALLOW_WRITE ||
        rule->option == OPT_SNAPSHOT_PATHS)
        given = rule->value;
    else if (rule->option == OPT_VOLUMES && volume_parse(rule->value, &volume, &unused) == 0)
        given = volume.source;
    else if (rule->option == OPT_SECRETS && secret_rule_parse(rule->value, &secret, &unused) == 0)
        given = json_string(secret.source, "file", NULL);
    else if (rule->option == OPT_HOME && policy_is_on(policy, OPT_HOME))
        given = "~";
    const char *base = project ? project : places->cwd ? places->cwd : "/";
    autofree char *path = given ? path_expand(given, places->home, base) : NULL;
    return path ? path_resolve(path, NULL) : NULL;
}

int tenant_check_isolation(const struct places *places, const char *project,
                           const struct policy *policy, struct error *err)
{
    static const enum option_id boundless[] = {OPT_ALLOW_ALL, OPT_NO_SANDBOX};
    autorecords struct records others = {0};
    if (!places->tenant)
        return fail(err, "tenant_isolation: this call has no tenant; add --tenant NAME");
    for (size_t i = 0; i < COUNT(boundless); i++)
        if (policy_is_on(policy, boundless[i]))
            return fail(err, "tenant_isolation: %s reaches every tenant's files; leave it out",
                        option_table[boundless[i]].key);
    if (tenants_list_others(places, &others, err) < 0 ||
        (project && check_apart(places, &others, project, err) < 0))
        return -1;
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        autofree char *path = granted_path(places, project, policy, rule);
        if (path && check_apart(places, &others, path, err) < 0)
            return -1;
    }
    return 0;
}
