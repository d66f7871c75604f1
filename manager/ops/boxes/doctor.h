/* Checks what box needs from this machine and from the user's configuration. */
#pragma once

#include "ops/context.h"
#include "sandbox/backend/diagnosis.h"

/* Adds one finding for each check, with a fix where there is one. This cannot fail: whatever is
 * wrong is a finding. */
void op_doctor(struct op_context *op, struct diagnosis *result);
