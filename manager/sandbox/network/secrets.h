/* Secrets on their way to the proxy. The box gets a placeholder for each, and the proxy replaces
 * that in requests to the secret's hosts. The values go nowhere else: not into the plan, the policy
 * or the supervisor, unless that is to redact them. */
#pragma once

#include "sandbox/plan/plan.h"

/* Adds a secret to the proxy's configuration, and returns its new placeholder, or NULL. */
char *proxy_secrets_add(cJSON *config, const char *name, const char *value,
                        const struct strv *hosts, struct error *err);

/* Reads the value of each secret in the policy, adds it to the configuration, and gives the plan
 * its placeholder. */
int proxy_secrets_read(const struct layers_input *input, const struct policy *policy,
                       struct plan *plan, cJSON *config, struct error *err);

/* For a box without a filtered network: keeps the variables that hold the secrets out of it. */
void proxy_secrets_withhold(const struct policy *policy, struct plan *plan);
