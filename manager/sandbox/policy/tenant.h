/* Choosing the tenant of a call, and checking that the call stays out of other tenants' files. */
#pragma once

#include "registry/places.h"
#include "sandbox/policy/policy.h"

#define TENANT_ADVICE "use --tenant, BOX_TENANT or config.json"

/* Points `places` at the tenant that the flags name, else BOX_TENANT, else config.json. Removes the
 * option from `flags`, since it is not a setting of a box. */
int tenant_choose(struct places *places, struct policy *flags, struct error *err);

/* The check behind the approval mode tenant_isolation. It fails if the call has no tenant. It also
 * fails if the project (which may be NULL), or a path that `policy` grants, overlaps a project of
 * another tenant. `policy` must have all its layers. */
int tenant_check_isolation(const struct places *places, const char *project,
                           const struct policy *policy, struct error *err);
