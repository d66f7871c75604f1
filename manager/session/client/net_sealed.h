/* Starting a sealed box: its agent's keys go to the proxy, and placeholders into the plan. */
#pragma once

#include "sandbox/plan/plan.h"

/* Does nothing unless the policy says "sealed". `config` is the proxy's, with its "allow"; or NULL
 * for a box without a network, where the placeholders stand for nothing. */
int sealed_prepare(const struct layers_input *input, const struct layers *layers, struct plan *plan,
                   cJSON *config, struct error *err);
