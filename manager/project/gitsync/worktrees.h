/* Keeps the lists of linked worktrees in step.
 *
 * A worktree that the box adds in a folder which it shares with the host becomes one of the host's.
 * One elsewhere, such as in the box's /tmp, stays in the box; only its branch crosses. */
#pragma once

#include "project/gitsync/pass.h"

/* Adds and removes worktrees on both sides, and adds those that both have to the checkouts. */
void worktrees_merge(struct repo *repo);

/* Only adds the checkouts, as the last merge has left them. */
void worktrees_list(struct repo *repo);
