/* The configuration of a box's proxy: its rules, the user's own proxies, and the secrets that it
 * puts into requests. */
#pragma once

#include "sandbox/plan/plan.h"

/* Sets `*config` to the JSON that network_configure sends to the proxy, or leaves it NULL if the
 * box needs no proxy. It reads the secrets' values, which may run commands of the user's. To the
 * plan it adds their placeholders, and the certificates that make the box trust the proxy. */
int proxy_config_make(const struct layers_input *input, const struct layers *layers,
                      struct plan *plan, cJSON **config, struct error *err);
