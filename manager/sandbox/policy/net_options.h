/* The network options: the forms of their values, and what they come to together. */
#pragma once

#include "sandbox/policy/policy.h"

/* Beside hosts, allow_net takes "true", "false" and this, a list with nothing in it. */
#define NET_EMPTY_LIST "[]"

enum net_mode {
    NET_NONE,
    NET_FILTERED,
    NET_HOST
};

enum net_mode net_mode_of(const struct policy *policy);
bool net_is_switch(const char *value);

/* What a filtered box may reach: the list, and the hosts of its secrets. */
void net_allowed_hosts(const struct policy *policy, struct strv *hosts);

char *net_normalize_host(const char *value, struct error *err);

/* [HOSTPORT:]PORT, where `paired`; else one port. */
int net_parse_ports(const char *value, bool paired, uint16_t *host_port, uint16_t *box_port,
                    struct error *err);

/* A secret's rule is NAME@HOST,HOST; and, unless its value is the variable NAME, a newline and
 * {"env": ...}, {"file": ...}, {"command": [...]} or, as given.h explains, {"given": true}. */
struct secret_rule {
    char *name;
    struct strv hosts;
    cJSON *source; /* or NULL */
};

#define autosecret CLEANUP(secret_rule_free)

int secret_rule_parse(const char *value, struct secret_rule *rule, struct error *err);
NEVER_NULL char *secret_rule_print(const struct secret_rule *rule);

bool secret_rule_is_given(const struct secret_rule *rule);

/* From and to one member of the object "secrets". */
char *secret_rule_from_json(const cJSON *member, struct error *err);
cJSON *secret_rule_to_json(const struct secret_rule *rule);

void secret_rule_free(struct secret_rule *rule);
