/* What the commands share that deal with a box's network. */
#pragma once

#include "cli/cli.h"
#include "sandbox/backend/sandbox.h"
#include "session/client/asks.h"
#include "session/client/network.h"

/* run_network.c: the proxy of `box run`, which box owns itself. */

struct run_network {
    struct client proxy;
    pid_t pid;
    char *socket_path; /* or NULL */
    struct strv refusals;
};

int run_network_start(struct cli *cli, struct client *box, cJSON *config,
                      const struct policy *policy, struct run_network *network);

/* Ends the proxy, and says what it has refused. */
void run_network_end(struct run_network *network);

/* Tells the user of a question while a command has the terminal. */
void net_announce(const cJSON *event);

/* cmd_rules.c: saves a host as allowed or denied, from the box's next start on. With
 * `only_lift`, allowing removes the host's denial and lists nothing. */
int net_save_rule(struct cli *cli, const char *id, const char *pattern, bool allow, bool only_lift);

/* explain_host.c, and what it takes from cmd_explain.c. */
int explain_host(struct cli *cli, const struct policy *policy, const struct agent *agent,
                 const struct plan *plan, const char *given);
void explain_line(const char *label, const char *text);
