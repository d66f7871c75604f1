/* Validates the paths that the user has named to `box diff` or `box undo`. */
#pragma once

#include "project/snapshot/snapshot.h"

/* Fails for a path that neither catalog has, so that a typing error does not pass for "no changes".
 * One of the catalogs is that of `snapshot`. */
int named_paths_check(const char *project, const struct strv *paths,
                      const struct snapshot *snapshot, const struct catalog *before,
                      const struct catalog *after, struct error *err);
