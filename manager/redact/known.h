/* What a policy asks to have redacted, and which values are known to be secret. */
#pragma once

#include "policy/policy.h"
#include "redact/redact.h"

/* `env` has the variables that the job gets, or is NULL. */
void redact_rules_from_policy(const struct policy *policy, const struct strv *env,
                              struct redact_rules *rules);

/* NULL, at no cost, if the policy has neither `redact` nor `redact_pii`. */
struct redactor *redactor_for_policy(const struct policy *policy, const struct strv *env);
