#include "sandbox/policy/net_options.h"

#include "base/text.h"
#include "sandbox/policy/given.h"
#include "session/net/hosts.h"

#include <stdlib.h>
#include <string.h>

bool net_is_switch(const char *value)
{
    return text_is(value, "true") || text_is(value, "false");
}

enum net_mode net_mode_of(const struct policy *policy)
{
    const char *last = policy_text(policy, OPT_ALLOW_NET);
    bool asks = policy_is_on(policy, OPT_ASK_NET) || policy_is_on(policy, OPT_SEALED);
    bool has_secrets = policy_last(policy, OPT_SECRETS);
    if (text_is(last, "false") || (!last && !asks && !has_secrets))
        return NET_NONE;
    /* Only the proxy can keep a denial or a secret. */
    return text_is(last, "true") && !asks && !has_secrets && !policy_last(policy, OPT_DENY_NET)
               ? NET_HOST
               : NET_FILTERED;
}

void net_allowed_hosts(const struct policy *policy, struct strv *hosts)
{
    struct error unused;
    if (policy_is_on(policy, OPT_ALLOW_NET) && !policy_is_on(policy, OPT_ASK_NET) &&
        !policy_is_on(policy, OPT_SEALED))
        strv_add(hosts, "*");
    policy_each (rule, policy, OPT_ALLOW_NET)
        if (!net_is_switch(rule->value) && !text_is(rule->value, NET_EMPTY_LIST))
            strv_add_unique(hosts, rule->value);
    policy_each (rule, policy, OPT_SECRETS) {
        autosecret struct secret_rule secret = {0};
        if (secret_rule_parse(rule->value, &secret, &unused) == 0)
            strv_each (host, &secret.hosts)
                strv_add_unique(hosts, host);
    }
}

char *net_normalize_host(const char *value, struct error *err)
{
    struct host_pattern pattern;
    if (host_pattern_parse(value, &pattern, err) < 0)
        return NULL;
    autofree char *text = host_pattern_print(&pattern);
    if (!net_is_switch(text))
        return TAKE(text);
    error_set(err, "'%s' is not a host; --net gives the host's network, and --no-net none", value);
    return NULL;
}

int net_parse_ports(const char *value, bool paired, uint16_t *host_port, uint16_t *box_port,
                    struct error *err)
{
    const char *colon = paired ? strchr(value, ':') : NULL;
    autofree char *first = xstrndup(value, colon ? (size_t)(colon - value) : strlen(value));
    uint64_t outer, inner;
    if (!text_number(first, UINT16_MAX, &outer) ||
        !text_number(colon ? colon + 1 : first, UINT16_MAX, &inner) || !inner || (!outer && !colon))
        return fail(err, "'%s' is not a port; write one like %s", value,
                    paired ? "3000, 8080:3000 (the host's first), or 0:3000 for any free one"
                           : "5432");
    *host_port = (uint16_t)outer;
    *box_port = (uint16_t)inner;
    return 0;
}

static bool is_variable(const char *name)
{
    return *name &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
}

static int check_source(const cJSON *source, struct error *err)
{
    const cJSON *only = source->child, *word;
    const char *text = cJSON_GetStringValue(only);
    if (json_get(source, "value"))
        return fail(err, "a secret's \"value\" is never kept in settings; " GIVEN_ADVICE);
    if (!only || only->next)
        return fail(err, "give just one of \"env\", \"file\", \"command\" and \"value\"");
    if (json_bool(source, "given"))
        return 0;
    if (text_is(only->string, "env"))
        return text && is_variable(text) ? 0 : fail(err, "\"env\" takes a variable's name");
    if (text_is(only->string, "file"))
        return text && (text[0] == '/' || text_starts(text, "~/"))
                   ? 0
                   : fail(err, "\"file\" takes a path that starts with / or ~/");
    if (!text_is(only->string, "command"))
        return fail(err,
                    "unknown key \"%s\"; a secret has \"hosts\", and may have \"env\", \"file\", "
                    "\"command\" or \"value\"",
                    only->string);
    bool good = cJSON_IsArray(only) && only->child;
    cJSON_ArrayForEach (word, only)
        good &= cJSON_IsString(word);
    return good
               ? 0
               : fail(err, "\"command\" takes a list of words, like [\"pass\", \"show\", \"api\"]");
}

int secret_rule_parse(const char *value, struct secret_rule *rule, struct error *err)
{
    autofree char *head = xstrndup(value, strcspn(value, "\n"));
    autosecret struct secret_rule made = {.name = xstrndup(head, strcspn(head, "@"))};
    autostrv struct strv hosts = {0};
    const char *source = value + strlen(head), *at = strchr(head, '@');
    strv_split(&hosts, at ? at + 1 : "", ',');
    /* The text is not repeated, in case the user has put the secret itself there. */
    if (!is_variable(made.name) || !hosts.count)
        return fail(err,
                    "write NAME@HOST, like API_KEY@api.example.com: the name of your variable, and "
                    "the hosts that may get its value");
    strv_each (host, &hosts) {
        char *standard = net_normalize_host(host, err);
        if (!standard)
            return -1;
        strv_add_owned(&made.hosts, standard);
        if (standard[0] == '*' && standard[1] != '.')
            return fail(err, "a secret for every host is no secret; name its hosts");
    }
    if (*source && (!(made.source = json_parse(source, strlen(source), err)) ||
                    check_source(made.source, err) < 0))
        return fail_in(err, "%s", made.name);
    *rule = made;
    made = (struct secret_rule){0};
    return 0;
}

char *secret_rule_print(const struct secret_rule *rule)
{
    autofree char *hosts = strv_join(&rule->hosts, ","),
                  *source = rule->source ? json_print(rule->source, false) : NULL;
    return xformat("%s@%s%s%.*s", rule->name, hosts, source ? "\n" : "",
                   source ? (int)strlen(source) - 1 : 0, source ? source : "");
}

bool secret_rule_is_given(const struct secret_rule *rule)
{
    return json_bool(rule->source, "given");
}

char *secret_rule_from_json(const cJSON *member, struct error *err)
{
    autosecret struct secret_rule rule = {.name = xstrdup(member->string),
                                          .source = cJSON_Duplicate(member, true)};
    const char *lone = json_string(member, "hosts", NULL);
    json_strings(member, "hosts", &rule.hosts);
    if (lone)
        strv_add(&rule.hosts, lone);
    if (!rule.hosts.count || !is_variable(rule.name)) {
        error_set(err, "write each secret like \"API_KEY\": {\"hosts\": [\"api.example.com\"]}");
        return NULL;
    }
    json_set(rule.source, "hosts", NULL);
    if (!rule.source->child)
        json_free(&rule.source);
    return secret_rule_print(&rule);
}

cJSON *secret_rule_to_json(const struct secret_rule *rule)
{
    cJSON *member = rule->source ? cJSON_Duplicate(rule->source, true) : cJSON_CreateObject();
    json_set_strings(member, "hosts", &rule->hosts);
    return member;
}

void secret_rule_free(struct secret_rule *rule)
{
    free(rule->name);
    strv_free(&rule->hosts);
    cJSON_Delete(rule->source);
    *rule = (struct secret_rule){0};
}
