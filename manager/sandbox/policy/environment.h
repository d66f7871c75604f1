/* A job's environment, built from nothing. */
#pragma once

#include "sandbox/policy/policy.h"

/* In rising order: the caller's variables that are allowed, `fixed` (the plan's), and the policy's
 * `env`; less whatever `deny_env` names. */
void environment_build(const struct policy *policy, const struct strv *fixed, char *const *caller,
                       struct strv *env);
