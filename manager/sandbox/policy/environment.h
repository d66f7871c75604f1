/* A job's environment. It starts empty, so a variable gets in only if something allows it. */
#pragma once

#include "sandbox/policy/policy.h"

/* Fills `env` from three sources, each of which overrides the ones before it: the allowed variables
 * of `caller`, then `fixed` (the plan's variables), then the policy's `env`. Finally it removes
 * whatever `deny_env` matches. */
void environment_build(const struct policy *policy, const struct strv *fixed, char *const *caller,
                       struct strv *env);
