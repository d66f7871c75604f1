/* Starting a sealed box: its agent's keys go to the proxy, and their placeholders into the plan. */
#pragma once

#include "sandbox/plan/plan.h"

/* Does nothing unless the policy has `sealed`. `config` is the proxy's; it is NULL for a box
 * without a filtered network, whose placeholders then stand for nothing. */
int sealed_keys_prepare(const struct layers_input *input, const struct layers *layers,
                        struct plan *plan, cJSON *config, struct error *err);
