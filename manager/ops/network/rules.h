/* Allows or denies hosts: at once in the running box's proxy, and in the box's saved settings. */
#pragma once

#include "ops/context.h"

/* What has been done for one host. */
struct net_rule_change {
    const char *pattern; /* the host in its standard form */
    bool allow;
    bool saved;

    /* The box has been starting with the host's whole network. With this denial saved, it starts
     * with its network filtered. */
    bool starts_filtering;
};

struct net_rules_request {
    const char *box;
    const struct strv *hosts; /* patterns, such as "*.example.com" or "example.com:8443" */
    bool allow;               /* else deny */
    bool this_run_only;       /* do not save; the box must then be running */

    /* Called after each change. The hosts are taken in order, and a failure undoes none of them. */
    void (*changed)(void *data, const struct net_rule_change *change);
    void *data;
};

int op_change_net_rules(struct op_context *op, const struct net_rules_request *request,
                        struct error *err);

/* The rest is for other operations. */

enum saved_net_change {
    NET_SAVE_ALLOW, /* add the host to allow_net, and remove it from deny_net */
    NET_SAVE_DENY,  /* add it to deny_net */
    NET_LIFT_DENY,  /* only remove it from deny_net */
};

/* Changes the saved settings, which apply from the box's next start. */
int net_rules_save(const struct op_context *op, const char *box_id, const char *pattern,
                   enum saved_net_change change, struct error *err);
