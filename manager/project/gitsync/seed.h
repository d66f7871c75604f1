/* Makes the private copy of a git folder. All but the objects is copied; for those, the copy's
 * `objects/info/alternates` names the host's, which the box sees read-only. */
#pragma once

#include "project/gitsync/pass.h"

/* Fills the repository's empty box side and its base. The host side must be open, and the first
 * checkout known. The linked worktrees are left to worktrees.h. Returns 0, or -1 with errno. */
int seed_repository(struct repo *repo);

/* Copies the part of the git folder that is one checkout's own. */
int seed_checkout(struct repo *repo, const char *path, const char *work);

/* Makes the box side borrow the host's objects. */
int seed_alternates(const struct repo *repo);

/* Whether it still does. If not, the box has wiped its git folder or made a new one. */
bool seed_is_linked(const struct repo *repo);
