/* What a policy asks to have redacted, and which values are known to be secret. */
#pragma once

#include "sandbox/policy/policy.h"
#include "session/redact/redact.h"

/* With `redact` on, makes the values in a proxy's configuration known to this process. */
void redact_remember_secrets(const struct policy *policy, const cJSON *config);

/* The files that hold an agent's login. */
struct redact_login {
    const char *folder; /* on the host, or NULL */
    const struct strv *files;
};

/* `env` has the variables that the job gets. It and `login` may be NULL. */
void redact_rules_for_job(const struct policy *policy, const struct redact_login *login,
                          const struct strv *env, struct redact_rules *rules);

/* NULL, at no cost, if the policy has neither `redact` nor `redact_pii`. */
struct redactor *redactor_for_policy(const struct policy *policy, const struct strv *env);
