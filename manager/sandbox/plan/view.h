/* The mounts for one grant, without the secrets in it.
 *
 * Masking a secret is not enough. A mount over a file vanishes when the host replaces that file,
 * and it cannot cover one that appears later. So a folder that has, or could get, a secret in it is
 * never bound. It becomes an empty tmpfs, into which its other entries are bound one by one. */
#pragma once

#include "sandbox/plan/builder.h"

/* Adds the grant's mounts to the plan. */
int view_add(struct builder *builder, const struct grant *grant, struct error *err);
