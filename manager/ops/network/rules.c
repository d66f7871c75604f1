#include "ops/network/rules.h"

#include "base/text.h"
#include "ops/boxes/config.h"
#include "ops/lookup.h"
#include "sandbox/policy/net_options.h"
#include "session/client/network.h"
#include "session/net/hosts.h"

#include <errno.h>

/* Reads a saved list of hosts, leaving out one pattern. */
static void read_list_without(const cJSON *settings, const char *key, const char *pattern,
                              struct strv *list)
{
    autostrv struct strv saved = {0};
    json_strings(settings, key, &saved);

    strv_each (item, &saved) {
        if (!text_is(item, pattern))
            strv_add(list, item);
    }
}

static void add_to_saved_list(cJSON *settings, const char *key, const char *pattern)
{
    autostrv struct strv list = {0};
    read_list_without(settings, key, pattern, &list);
    strv_add(&list, pattern);
    json_set_strings(settings, key, &list);
}

static void remove_saved_denial(cJSON *settings, const char *pattern)
{
    autostrv struct strv list = {0};
    read_list_without(settings, "deny_net", pattern, &list);

    if (list.count > 0)
        json_set_strings(settings, "deny_net", &list);
    else
        json_set(settings, "deny_net", NULL);
}

/* Whether the policy lets the box reach every host that it does not deny. */
static bool allows_unlisted_hosts(const struct policy *policy)
{
    autostrv struct strv hosts = {0};
    net_allowed_hosts(policy, &hosts);
    return strv_has(&hosts, "*");
}

/* Whether the policy says so with `allow_net: true`, which a saved list of hosts would replace. */
static bool gives_whole_network(const struct policy *policy)
{
    return policy_is_on(policy, OPT_ALLOW_NET) && allows_unlisted_hosts(policy);
}

/* A saved list replaces the whole network that an agent's profile gives, which is easy to miss. */
static void warn_of_narrowing(const struct op_context *op, const struct record *record,
                              const char *pattern)
{
    struct layers_input input = op_layers_input(op, record->path, record);
    autolayers struct layers before = {0};
    struct error ignored;
    if (layers_load(&input, &before, &ignored) < 0)
        return;

    if (gives_whole_network(&before.policy))
        op_notice(op,
                  "with %s saved, later starts reach listed hosts only; `box config set allow_net "
                  "true` gives the whole network back",
                  pattern);
}

int net_rules_save(const struct op_context *op, const char *box_id, const char *pattern,
                   enum saved_net_change change, struct error *err)
{
    autoconfigedit struct config_edit edit = CONFIG_EDIT_NONE;
    if (config_edit_open(&op->places, box_id, &edit, err) < 0)
        return -1;

    switch (change) {
    case NET_SAVE_ALLOW:
        warn_of_narrowing(op, &edit.record, pattern);
        remove_saved_denial(edit.settings, pattern);
        add_to_saved_list(edit.settings, "allow_net", pattern);
        break;
    case NET_SAVE_DENY:
        add_to_saved_list(edit.settings, "deny_net", pattern);
        break;
    case NET_LIFT_DENY:
        remove_saved_denial(edit.settings, pattern);
        break;
    }

    return registry_save(&op->places, &edit.record, err);
}

/* The box whose rules change. */
struct target {
    struct record record;
    struct layers stored; /* as its next start would have them */

    bool is_running;
    struct client supervisor;
    struct policy running; /* empty unless it runs */
};

static void target_close(struct target *target)
{
    record_free(&target->record);
    layers_free(&target->stored);
    client_close(&target->supervisor);
    policy_free(&target->running);
}

static int open_target(const struct op_context *op, const struct net_rules_request *request,
                       struct target *target, struct error *err)
{
    if (lookup_usable_box(op, request->box, &target->record, err) < 0)
        return -1;

    struct layers_input input = op_layers_input(op, target->record.path, &target->record);
    if (layers_load(&input, &target->stored, err) < 0)
        return -1;

    if (client_connect(&op->places, target->record.id, &target->supervisor, err) < 0) {
        /* A stopped box can still have a rule saved. */
        if (err->code == ESRCH && !request->this_run_only)
            return 0;
        return -1;
    }

    target->is_running = true;
    policy_extend(&target->running, &target->supervisor.box->policy);
    return 0;
}

/* A denial beats an allowance. Allowing lifts only a denial of the very same pattern, and only one
 * that `box deny` could have made. */
static bool denial_prevails(const struct rule *denial, const char *allowed)
{
    struct error ignored;
    struct host_pattern denied_pattern;
    if (host_pattern_parse(denial->value, &denied_pattern, &ignored) < 0)
        return false;

    if (text_is(denial->value, allowed)) {
        bool can_be_lifted =
            text_is(denial->layer, "saved settings") || text_is(denial->layer, "the running box");
        return !can_be_lifted;
    }

    struct host_pattern allowed_pattern;
    if (host_pattern_parse(allowed, &allowed_pattern, &ignored) < 0)
        return false;
    return host_pattern_matches(&denied_pattern, &allowed_pattern.base);
}

static int check_not_denied(const struct policy *policy, const char *pattern, struct error *err)
{
    policy_each (rule, policy, OPT_DENY_NET) {
        if (denial_prevails(rule, pattern))
            return fail(err, "--deny-net '%s' (%s) beats that; remove the denial first",
                        rule->value, rule->layer);
    }
    return 0;
}

static enum saved_net_change choose_saved_change(const struct target *target, bool allow)
{
    if (!allow)
        return NET_SAVE_DENY;
    if (!gives_whole_network(&target->stored.policy))
        return NET_SAVE_ALLOW;
    if (target->is_running && !allows_unlisted_hosts(&target->running))
        return NET_SAVE_ALLOW;

    /* The box reaches all but the denied hosts, and a list would take every other host away. */
    return NET_LIFT_DENY;
}

static int send_rule_to_proxy(struct client *supervisor, const struct net_rule_change *change,
                              struct error *err)
{
    autoclient struct client proxy = CLIENT_NONE;
    if (network_connect(supervisor, &proxy, err) < 0)
        return -1;

    autojson cJSON *request = cJSON_CreateObject();
    json_set_string(request, "host", change->pattern);
    json_set_bool(request, "allow", change->allow);

    autojson cJSON *reply = network_ask(&proxy, "rule", request, -1, err);
    if (!reply)
        return -1;
    return 0;
}

/* Only a filtered network can change while the box runs. */
static int apply_to_running_box(struct target *target, const struct net_rule_change *change,
                                struct error *err)
{
    enum net_mode mode = net_mode_of(&target->running);
    if (mode == NET_FILTERED)
        return send_rule_to_proxy(&target->supervisor, change, err);

    /* Without a network, the host is denied already. */
    if (mode == NET_NONE && !change->allow)
        return 0;

    const char *preamble = change->saved ? "saved, but " : "";
    const char *network = mode == NET_HOST ? "the host's network" : "no network";
    return fail(err,
                "%sthis run of the box has %s, so the rule cannot apply to it; `box stop`, and "
                "start it again",
                preamble, network);
}

static bool has_host_network(const struct target *target)
{
    if (target->is_running)
        return net_mode_of(&target->running) == NET_HOST;
    return net_mode_of(&target->stored.policy) == NET_HOST;
}

static int change_rule(const struct op_context *op, const struct net_rules_request *request,
                       struct target *target, const char *pattern, struct error *err)
{
    if (request->allow) {
        if (has_host_network(target)) {
            op_notice(op, "this box has the host's whole network; `box config set allow_net "
                          "HOST...` limits it");
            return 0;
        }
        if (check_not_denied(&target->stored.policy, pattern, err) < 0)
            return -1;
        if (check_not_denied(&target->running, pattern, err) < 0)
            return -1;
    }

    struct net_rule_change change = {.pattern = pattern, .allow = request->allow};
    if (!request->this_run_only) {
        enum saved_net_change saved_change = choose_saved_change(target, request->allow);
        if (net_rules_save(op, target->record.id, pattern, saved_change, err) < 0)
            return -1;

        change.saved = true;
        change.starts_filtering =
            !request->allow && net_mode_of(&target->stored.policy) == NET_HOST;
    }

    if (target->is_running && apply_to_running_box(target, &change, err) < 0)
        return -1;

    request->changed(request->data, &change);
    return 0;
}

static int normalize_hosts(const struct strv *hosts, struct strv *patterns, struct error *err)
{
    if (hosts->count == 0)
        return fail_usage(err, "name a host, like example.com");

    strv_each (host, hosts) {
        char *pattern = net_normalize_host(host, err);
        if (!pattern) {
            err->kind = ERROR_USAGE;
            return -1;
        }
        strv_add_owned(patterns, pattern);
    }
    return 0;
}

int op_change_net_rules(struct op_context *op, const struct net_rules_request *request,
                        struct error *err)
{
    autostrv struct strv patterns = {0};
    if (normalize_hosts(request->hosts, &patterns, err) < 0)
        return -1;

    CLEANUP(target_close) struct target target = {.supervisor = CLIENT_NONE};
    if (open_target(op, request, &target, err) < 0)
        return -1;

    strv_each (pattern, &patterns) {
        if (change_rule(op, request, &target, pattern, err) < 0)
            return -1;
    }
    return 0;
}
