/* What a policy asks to have redacted, and which values are known to be secret. */
#pragma once

#include "sandbox/policy/policy.h"
#include "session/redact/redact.h"

/* With `redact` on, makes the values in a proxy's configuration known to this process. */
void redact_remember_secrets(const struct policy *policy, const cJSON *config);

/* `box` is the greeting, and `env` has the variables that the job gets. Either may be NULL. */
void redact_rules_for_job(const struct policy *policy, const cJSON *box, const struct strv *env,
                          struct redact_rules *rules);

/* NULL, at no cost, if the policy has neither `redact` nor `redact_pii`. */
struct redactor *redactor_for_policy(const struct policy *policy, const struct strv *env);
