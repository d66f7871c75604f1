/* Merges the file `shallow`, which lists the commits whose parents a repository lacks. It changes
 * with `git fetch --depth`, `--deepen` and `--unshallow`.
 *
 * The host takes a new line only for a commit that it lacks, as any other would cut off its own
 * history. It gives a line up only once it has the parents. */
#pragma once

#include "project/gitsync/pass.h"

/* Call this before the refs are merged. */
void shallow_merge(struct repo *repo);
