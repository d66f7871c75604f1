/* What the commands share that deal with a box's network. */
#pragma once

#include "cli/cli.h"
#include "sandbox/plan/plan.h"
#include "sandbox/backend/sandbox.h"
#include "session/client/asks.h"
#include "session/client/network.h"

/* cmd_rules.c: saves a host as allowed or denied, from the box's next start on. With
 * `only_lift`, allowing removes the host's denial and lists nothing. */
int net_save_rule(struct cli *cli, const char *id, const char *pattern, bool allow, bool only_lift);

/* explain_host.c, and what it takes from cmd_explain.c. */
int explain_host(struct cli *cli, const struct policy *policy, const struct agent *agent,
                 const struct plan *plan, const char *given);
void explain_line(const char *label, const char *text);
