/* A certificate authority for one run of one box. The proxy signs with it for the hosts that get a
 * secret, and only that box trusts it. */
#pragma once

#include "sandbox/plan/plan.h"

/* Makes the authority, and adds it to the proxy's configuration. Adds the files and the variables
 * to the plan that have common tools trust it, beside the roots that the user trusts. */
int authority_add(struct plan *plan, cJSON *config, struct error *err);
