/* box allow and box deny: change which hosts a box can reach. */
#include "cli/commands/commands.h"

#include "ops/network/rules.h"

static void say_changed(void *data, const struct net_rule_change *change)
{
    (void)data;
    const char *verb = change->allow ? "allowed" : "denied";

    if (!change->saved)
        say("%s %s for this run", verb, change->pattern);
    else if (change->starts_filtering)
        say("%s %s, and saved: from now on this box starts with its network filtered", verb,
            change->pattern);
    else
        say("%s %s, and saved", verb, change->pattern);
}

static int change_rules(struct cli *cli, bool allow)
{
    autostrv struct strv hosts = {0};
    strv_each (word, &cli->words)
        strv_split(&hosts, word, ',');

    struct net_rules_request request = {
        .box = cli->flags[FLAG_BOX],
        .hosts = &hosts,
        .allow = allow,
        .this_run_only = cli->flags[FLAG_RUN] != NULL,
        .changed = say_changed,
    };
    return op_change_net_rules(&cli->op, &request, &cli->err);
}

int cmd_allow(struct cli *cli)
{
    return change_rules(cli, true);
}

int cmd_deny(struct cli *cli)
{
    return change_rules(cli, false);
}
