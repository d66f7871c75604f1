/* Adds to a list of boxes what is pending in their projects: see project/hostruns/hostruns.h. */
#pragma once

#include "ops/context.h"
#include "session/client/overview.h"

/* With `checks`, it checks the projects anew, as many as there is time for; otherwise it goes by
 * their last check. A project without a box gets a notice instead. */
void list_add_pending(const struct op_context *op, bool checks, struct overview *overview);
