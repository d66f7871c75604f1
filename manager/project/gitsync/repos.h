/* One pass over all the repositories of a box. */
#pragma once

#include "project/gitsync/pass.h"

/* Makes the private copies that are missing, and merges the others with the host's. Only a pass of
 * the kind PASS_START can fail, if a copy cannot be made. */
int repos_sync(struct pass *pass, struct error *err);
