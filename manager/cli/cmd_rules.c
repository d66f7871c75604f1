/* box allow and box deny: change the rules of a running proxy, and save them. */
#include "cli/net.h"

#include "base/text.h"
#include "sandbox/policy/net_options.h"
#include "session/net/hosts.h"

#include <errno.h>
#include <string.h>

static void set_list(cJSON *settings, const char *key, const char *pattern, bool member)
{
    autostrv struct strv list = {0};
    json_strings(settings, key, &list);
    for (size_t i = list.count; i-- > 0;)
        if (text_is(list.items[i], pattern))
            strv_remove(&list, i);
    if (member)
        strv_add(&list, pattern);
    if (member || cJSON_IsArray(json_get(settings, key)))
        json_set_strings(settings, key, &list);
    if (!list.count && text_is(key, "deny_net"))
        json_set(settings, key, NULL);
}

static bool allows_the_unlisted(const struct policy *policy)
{
    autostrv struct strv hosts = {0};
    net_allowed_hosts(policy, &hosts);
    return strv_has(&hosts, "*");
}

/* A saved list replaces the whole network that an agent's profile gives, which is easy to miss. */
static void warn_of_narrowing(struct cli *cli, const struct record *record, const char *pattern)
{
    autolayers struct layers before = {0};
    struct error unused;
    if (layers_load(&(struct layers_input){&cli->op.places, record->path, record, &cli->op.policy},
                    &before, &unused) == 0 &&
        policy_is_on(&before.policy, OPT_ALLOW_NET) && allows_the_unlisted(&before.policy))
        say("with %s saved, later starts reach listed hosts only; `box config set allow_net true` "
            "gives the whole network back",
            pattern);
}

int net_save_rule(struct cli *cli, const char *id, const char *pattern, bool allow, bool only_lift)
{
    autorecord struct record record = {0};
    autoclose int lock = registry_lock(&cli->op.places, &cli->err);
    if (lock < 0 || registry_load(&cli->op.places, id, &record, &cli->err) < 0)
        return -1;
    if (record.problem)
        return fail(&cli->err, "%s", record.problem);
    if (allow && !only_lift)
        warn_of_narrowing(cli, &record, pattern);
    if (!cJSON_IsObject(json_get(record.json, "settings")))
        json_set(record.json, "settings", cJSON_CreateObject());
    cJSON *settings = json_get(record.json, "settings");
    set_list(settings, "deny_net", pattern, !allow);
    if (allow && !only_lift)
        set_list(settings, "allow_net", pattern, true);
    return registry_save(&cli->op.places, &record, &cli->err);
}

/* A deny beats an allow; only the very same rule is lifted, and only where the user has saved it.
 */
static int check_not_denied(struct cli *cli, const struct policy *policy, const char *pattern)
{
    struct host_pattern wanted, denial;
    host_pattern_parse(pattern, &wanted, &cli->err);
    policy_each (rule, policy, OPT_DENY_NET) {
        bool same = text_is(rule->value, pattern);
        bool liftable =
            text_is(rule->layer, "saved settings") || text_is(rule->layer, "the running box");
        if (host_pattern_parse(rule->value, &denial, &cli->err) == 0 &&
            (same ? !liftable : host_pattern_matches(&denial, &wanted.base)))
            return fail(&cli->err, "--deny-net '%s' (%s) beats that; remove the denial first",
                        rule->value, rule->layer);
    }
    return 0;
}

struct change {
    struct record record;
    struct client box;
    struct layers stored; /* as the next start would have it */
    struct policy running;
    bool allow;
};

static void change_free(struct change *change)
{
    record_free(&change->record);
    client_close(&change->box);
    layers_free(&change->stored);
    policy_free(&change->running);
}

static int apply(struct cli *cli, struct change *change, const char *pattern)
{
    bool runs = change->box.socket >= 0, saves = !cli->flags[FLAG_RUN];
    enum net_mode mode = net_mode_of(runs ? &change->running : &change->stored.policy);
    if (change->allow && mode == NET_HOST) {
        say("this box has the host's whole network; `box config set allow_net HOST...` limits it");
        return 0;
    }
    if (change->allow && (check_not_denied(cli, &change->stored.policy, pattern) < 0 ||
                          check_not_denied(cli, &change->running, pattern) < 0))
        return -1;
    /* Where all but the denied is allowed, a list would take everything else away. */
    bool only_lift = policy_is_on(&change->stored.policy, OPT_ALLOW_NET) &&
                     allows_the_unlisted(&change->stored.policy) &&
                     (!runs || allows_the_unlisted(&change->running));
    if (saves && net_save_rule(cli, change->record.id, pattern, change->allow, only_lift) < 0)
        return -1;
    if (runs && mode != NET_FILTERED && (change->allow || mode == NET_HOST))
        return fail(&cli->err,
                    "%sthis run of the box has %s, so the rule cannot apply to it; `box stop`, and "
                    "start it again",
                    saves ? "saved, but " : "",
                    mode == NET_HOST ? "the host's network" : "no network");
    autoclient struct client proxy = CLIENT_NONE;
    autojson cJSON *request = cJSON_CreateObject(), *done = NULL;
    json_set_string(request, "host", pattern);
    json_set_bool(request, "allow", change->allow);
    if (runs && mode == NET_FILTERED &&
        (network_connect(&change->box, &proxy, &cli->err) < 0 ||
         !(done = network_ask(&proxy, "rule", request, -1, &cli->err))))
        return -1;
    say("%s %s%s", change->allow ? "allowed" : "denied", pattern,
        !saves ? " for this run"
        : !change->allow && net_mode_of(&change->stored.policy) == NET_HOST
            ? ", and saved: from now on this box starts with its network filtered"
            : ", and saved");
    return 0;
}

static int change_rules(struct cli *cli, bool allow)
{
    CLEANUP(change_free) struct change change = {.box = CLIENT_NONE, .allow = allow};
    autostrv struct strv given = {0}, patterns = {0};
    strv_each (word, &cli->words)
        strv_split(&given, word, ',');
    strv_each (word, &given) {
        char *pattern = net_normalize_host(word, &cli->err);
        if (!pattern)
            return MISUSED;
        strv_add_owned(&patterns, pattern);
    }
    if (!patterns.count)
        return misuse(cli, "name a host, like example.com");
    if (target_open(cli, ".", false, &change.record) < 0)
        return FAILED;
    struct layers_input input = {&cli->op.places, change.record.path, &change.record,
                                 &cli->op.policy};
    if (layers_load(&input, &change.stored, &cli->err) < 0)
        return FAILED;
    if (client_connect(&cli->op.places, change.record.id, &change.box, &cli->err) < 0 &&
        (cli->err.code != ESRCH || cli->flags[FLAG_RUN]))
        return FAILED;
    if (change.box.box)
        policy_extend(&change.running, &change.box.box->policy);
    strv_each (pattern, &patterns)
        if (apply(cli, &change, pattern) < 0)
            return FAILED;
    return 0;
}

int cmd_allow(struct cli *cli)
{
    return change_rules(cli, true);
}

int cmd_deny(struct cli *cli)
{
    return change_rules(cli, false);
}
