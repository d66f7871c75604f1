/* Syncs the files in which git keeps an unfinished merge, rebase, cherry-pick or bisection, so that
 * either side can finish what the other has begun.
 *
 * Some of them can name a program: the `exec` steps of a rebase, a merge strategy, and options for
 * `git apply`. So only known files reach the host, and only known steps. */
#pragma once

#include "project/gitsync/pass.h"

void unfinished_merge(struct repo *repo, const struct checkout *checkout);

/* Tells the user if something is unfinished in the box's copy of the checkout. */
void unfinished_report(struct repo *repo, const struct checkout *checkout);
