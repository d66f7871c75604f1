/* What a policy asks to have redacted, and which values are known to be secret. */
#pragma once

#include "policy/policy.h"
#include "redact/redact.h"

/* `env` has the variables that the job gets, or is NULL. */
void redact_rules_from_policy(const struct policy *policy, const struct strv *env,
                              struct redact_rules *rules);

/* Adds the values in a proxy's configuration, which may be NULL. */
void redact_rules_add_proxy(struct redact_rules *rules, const cJSON *config);

/* Adds the keys in one of an agent's login files, which a box may have written. */
void redact_rules_add_login(struct redact_rules *rules, int folder, const char *name);

/* NULL, at no cost, if the policy has neither `redact` nor `redact_pii`. */
struct redactor *redactor_for_policy(const struct policy *policy, const struct strv *env);
