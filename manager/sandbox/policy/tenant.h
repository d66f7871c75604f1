/* Which tenant a call is for, and whether it keeps to that tenant's own. */
#pragma once

#include "registry/places.h"
#include "sandbox/policy/policy.h"

#define TENANT_ADVICE "use --tenant, BOX_TENANT or config.json"

/* Turns `places` to the tenant of the flags, else of BOX_TENANT, else of config.json. Takes the
 * option out of the flags, as it is no setting of a box. */
int tenant_choose(struct places *places, struct policy *flags, struct error *err);

/* For tenant_isolation. Fails without a tenant; and where the project, which may be NULL, or a
 * path that the whole `policy` grants is, lies in or holds another tenant's project. */
int tenant_check_isolation(const struct places *places, const char *project,
                           const struct policy *policy, struct error *err);
