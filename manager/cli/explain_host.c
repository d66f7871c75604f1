/* box explain HOST[:PORT]. It goes by the rules alone, and looks no name up. */
#include "cli/net.h"

#include "base/text.h"
#include "registry/tenants.h"
#include "sandbox/agent/sealed.h"
#include "sandbox/backend/backend.h"
#include "sandbox/policy/net_options.h"
#include "session/net/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_PORT = 443
};

struct reach {
    enum {
        REACHABLE,
        ASKED,
        DENIED
    } access;
    const struct rule *rule; /* that decides; NULL for the base policy */
    const char *remark;      /* or NULL */
    char *change;
};

static void reach_free(struct reach *reach)
{
    free(reach->change);
}

/* With `exact`, no wildcard counts. */
static bool covers(const char *text, const struct endpoint *to, bool exact)
{
    struct host_pattern pattern;
    struct error unused;
    return !net_is_switch(text) && host_pattern_parse(text, &pattern, &unused) == 0 &&
           (!exact || pattern.kind == HOST_EXACT) && host_pattern_matches(&pattern, to);
}

static bool secret_covers(const struct rule *rule, const struct endpoint *to, bool exact)
{
    autosecret struct secret_rule secret = {0};
    struct error unused;
    if (secret_rule_parse(rule->value, &secret, &unused) == 0)
        strv_each (host, &secret.hosts)
            if (covers(host, to, exact))
                return true;
    return false;
}

static const struct rule *find_rule(const struct policy *policy, enum option_id id,
                                    const struct endpoint *to, bool exact)
{
    policy_each (rule, policy, id)
        if (id == OPT_SECRETS ? secret_covers(rule, to, exact) : covers(rule->value, to, exact))
            return rule;
    return NULL;
}

static const struct rule *find_listing(const struct policy *policy, const struct endpoint *to,
                                       bool exact)
{
    const struct rule *rule = find_rule(policy, OPT_ALLOW_NET, to, exact);
    return rule ? rule : find_rule(policy, OPT_SECRETS, to, exact);
}

static char *flag_for(const char *flag, const struct endpoint *to)
{
    autofree char *quoted = text_quote(endpoint_print(to).text);
    return xformat("%s %s", flag, quoted);
}

static struct reach judge_filtered(const struct policy *policy, const struct endpoint *to)
{
    const struct rule *last = policy_last(policy, OPT_ALLOW_NET),
                      *denial = find_rule(policy, OPT_DENY_NET, to, false),
                      *listing = find_listing(policy, to, false),
                      *asker = policy_is_on(policy, OPT_ASK_NET)  ? policy_last(policy, OPT_ASK_NET)
                               : policy_is_on(policy, OPT_SEALED) ? policy_last(policy, OPT_SEALED)
                                                                  : NULL;
    if (denial)
        return (struct reach){DENIED, denial, NULL,
                              xstrdup("remove that rule: a deny beats an allow")};
    if (to->is_address && address_special(&to->address, NULL, 0) && !find_listing(policy, to, true))
        return (struct reach){DENIED, NULL, "only a rule that names this address allows it",
                              flag_for("--allow-net", to)};
    if (listing || (!asker && policy_is_on(policy, OPT_ALLOW_NET)))
        return (struct reach){REACHABLE, listing ? listing : last, NULL,
                              flag_for("--deny-net", to)};
    return (struct reach){asker ? ASKED : DENIED, asker ? asker : last, "no rule lists it",
                          flag_for("--allow-net", to)};
}

/* In a network of its own, these mean the box itself; only --host-port leads them to the host. */
static struct reach judge_local(const struct policy *policy, uint16_t port)
{
    autofree char *number = xformat("%u", port);
    policy_each (rule, policy, OPT_HOST_PORTS)
        if (text_is(rule->value, number))
            return (struct reach){REACHABLE, rule, NULL, xstrdup("remove that rule")};
    return (struct reach){DENIED, NULL, "the box has a loopback of its own",
                          xformat("--host-port %u", port)};
}

static struct reach judge(const struct policy *policy, const struct plan *plan,
                          const struct endpoint *to)
{
    const struct rule *last = policy_last(policy, OPT_ALLOW_NET);
    if (!plan->backend->isolates_network)
        return (struct reach){REACHABLE, policy_last(policy, OPT_NO_SANDBOX), NULL,
                              xstrdup("remove that rule")};
    if (net_mode_of(policy) == NET_HOST)
        return (struct reach){REACHABLE, last, "the box has the host's whole network",
                              flag_for("--deny-net", to)};
    if (text_is(to->host, "localhost") || text_is(to->host, "127.0.0.1") ||
        text_is(to->host, "::1"))
        return judge_local(policy, to->port);
    if (net_mode_of(policy) == NET_NONE && !find_rule(policy, OPT_DENY_NET, to, false))
        return (struct reach){DENIED, last, "the box has no network", flag_for("--allow-net", to)};
    return judge_filtered(policy, to);
}

/* A later secret of the same name replaces an earlier one. */
static void find_secrets(const struct policy *policy, const struct endpoint *to, struct strv *names)
{
    policy_each (rule, policy, OPT_SECRETS) {
        autofree char *name = xstrndup(rule->value, strcspn(rule->value, "@"));
        for (size_t i = names->count; i-- > 0;)
            if (text_is(names->items[i], name))
                strv_remove(names, i);
        if (secret_covers(rule, to, false))
            strv_add(names, name);
    }
}

/* Keeps where a key comes from and its hosts, and not the key. */
static char *note_key(cJSON *keys, const char *name, const char *value, const struct strv *hosts,
                      struct error *err)
{
    (void)value, (void)err;
    json_set_strings(keys, name, hosts);
    return xstrdup("placeholder");
}

/* A sealed agent's keys are in no rule; they come from the user's variables and logins. */
static void find_sealed_keys(const struct places *places, const struct policy *policy,
                             const struct agent *agent, const struct endpoint *to,
                             struct strv *names)
{
    autostrv struct strv projects = {0};
    autojson cJSON *keys = cJSON_CreateObject();
    struct error unused;
    const cJSON *key, *host;
    if (!policy_is_on(policy, OPT_SEALED) || !agent->name ||
        tenants_all_projects(places, &projects, &unused) < 0)
        return;
    autoseal struct seal seal = {places, policy, agent, &projects, note_key, .config = keys};
    sealed_survey(&seal);
    cJSON_ArrayForEach (key, keys)
        cJSON_ArrayForEach (host, key)
            if (covers(host->valuestring, to, false))
                strv_add_unique(names, key->string);
}

static char *flag_of(const struct rule *rule)
{
    autofree char *head = xstrndup(rule->value, strcspn(rule->value, "\n"));
    return policy_flag(&(struct rule){rule->option, head, rule->layer});
}

static void print_reach(struct cli *cli, const struct endpoint *to, const struct reach *reach,
                        const struct strv *secrets)
{
    static const char *const keys[] = {"reachable", "asked", "denied"};
    static const char *const words[] = {"reachable", "asked about", "denied"};
    const char *layer = reach->rule ? reach->rule->layer : "base";
    autofree char *flag = reach->rule ? flag_of(reach->rule) : NULL;
    autofree char *source = flag ? xformat("%s (%s)", flag, layer) : xstrdup(layer);
    autofree char *why = reach->remark ? xformat("%s: %s", reach->remark, source) : xstrdup(source);
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = cJSON_CreateObject();
        json_set_string(json, "host", to->host);
        json_set_int(json, "port", to->port);
        json_set_string(json, "access", keys[reach->access]);
        json_set_string(json, "rule", flag);
        json_set_string(json, "layer", layer);
        json_set_string(json, "why", why);
        json_set_strings(json, "secrets", secrets);
        json_set_string(json, "change", reach->change);
        print_json(json);
        return;
    }
    autofree char *names = strv_join(secrets, ", ");
    printf("%s: %s\n", endpoint_print(to).text, words[reach->access]);
    explain_line("because:", why);
    explain_line("secrets:", secrets->count ? names : "none");
    explain_line("change:", reach->change);
}

int explain_host(struct cli *cli, const struct policy *policy, const struct agent *agent,
                 const struct plan *plan, const char *given)
{
    struct host_pattern pattern;
    if (host_pattern_parse(given, &pattern, &cli->err) < 0)
        return MISUSED;
    if (pattern.kind != HOST_EXACT)
        return misuse(cli, "name one host, like www.example.com or example.com:8443");
    struct endpoint to = pattern.base;
    to.port = to.port ? to.port : USUAL_PORT;
    CLEANUP(reach_free) struct reach reach = judge(policy, plan, &to);
    autostrv struct strv secrets = {0};
    if (reach.access != DENIED && plan->filtered) {
        find_secrets(policy, &to, &secrets);
        find_sealed_keys(&cli->op.places, policy, agent, &to, &secrets);
    }
    if (reach.access == ASKED && secrets.count) {
        reach_free(&reach);
        reach = (struct reach){REACHABLE, policy_last(policy, OPT_SEALED),
                               "the agent has a key for it", flag_for("--deny-net", &to)};
    }
    print_reach(cli, &to, &reach, &secrets);
    return 0;
}
