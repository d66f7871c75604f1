#include "session/client/net_sealed.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/tenants.h"
#include "sandbox/agent/sealed.h"
#include "sandbox/home/agent_home_files.h"
#include "session/client/network.h"

#include <string.h>

static void add_file(struct plan *plan, const char *folder, const char *name, const char *text)
{
    autofree char *target = path_join(folder, name);
    plan_add(plan, (struct mount){MOUNT_FILE, .source = (char *)text, .target = target,
                                  .why = "sealed", .mode = 0600});
}

static int add_files(const struct seal *seal, struct plan *plan, struct error *err)
{
    autostrv struct strv names = {0};
    json_strings(seal->agent->json, "seed_private", &names);
    strv_each (name, &names) {
        const cJSON *edit = json_get(json_get(seal->agent->json, "edit"), name);
        const char *own = strv_get(&seal->settings, name);
        autobuf struct buf text = {0};
        buf_add_text(&text,
                     own ? own : json_string(edit, "text", json_get(edit, "defaults") ? "{}" : ""));
        if (text.len && agent_file_edit(edit, name, &text, err) < 0)
            return -1;
        if (text.len)
            add_file(plan, INSIDE_SEALED, name, text.data);
    }
    strv_each (pair, &seal->login) {
        autofree char *name = xstrndup(pair, strcspn(pair, "="));
        add_file(plan, INSIDE_LOGIN, name, pair + strlen(name) + 1);
    }
    plan_sort(plan);
    return 0;
}

/* The policy's "env" wins over a placeholder, and is part of what the box tells its clients. */
static int check_given_variables(const struct seal *seal, struct error *err)
{
    policy_each (rule, seal->policy, OPT_ENV) {
        autofree char *name = xstrndup(rule->value, strcspn(rule->value, "="));
        bool is_sealed =
            strv_get(&seal->env, name) || sealed_holds_key(seal, rule->value, strlen(rule->value));
        if (is_sealed || strv_has(&seal->withheld, name))
            return fail(err,
                        "a sealed box takes keys and base URLs only from your own environment; "
                        "export %s instead of setting it with --env (%s)",
                        name, rule->layer);
    }
    return 0;
}

int sealed_prepare(const struct layers_input *input, const struct layers *layers, struct plan *plan,
                   cJSON *config, struct error *err)
{
    const struct policy *policy = &layers->policy;
    if (!policy_is_on(policy, OPT_SEALED))
        return 0;
    if (!layers->agent.name) {
        strv_add(&plan->notices, "sealed: there is no agent here, so this is only --ask-net; "
                                 "--secret NAME@HOST hides a key");
        return 0;
    }
    if (policy_is_on(policy, OPT_ALLOW_ALL))
        return fail(err, "--sealed cannot hide keys from a box that reads all your files; leave "
                         "--allow-all out, or use --home");
    autostrv struct strv projects = {0}, allowed = {0};
    if (tenants_all_projects(input->places, &projects, err) < 0)
        return -1;
    autoseal struct seal seal = {
        input->places,   policy, &layers->agent, &projects, config ? network_add_secret : NULL,
        .config = config};
    sealed_survey(&seal);
    if (check_given_variables(&seal, err) < 0 || add_files(&seal, plan, err) < 0)
        return -1;
    strv_each (pair, &seal.env)
        strv_put(&plan->env, pair);
    strv_extend(&plan->withheld, &seal.withheld);
    strv_extend(&plan->notices, &seal.notices);
    json_strings(config, "allow", &allowed);
    strv_each (host, &seal.hosts)
        strv_add_unique(&allowed, host);
    if (config)
        json_set_strings(config, "allow", &allowed);
    return 0;
}
