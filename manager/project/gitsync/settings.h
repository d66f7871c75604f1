/* Merges git's config files, key by key. All of the host's changes reach the box. Of the box's,
 * only those that cannot make git run a program reach the host: see project/git/inert.h. */
#pragma once

#include "project/gitsync/pass.h"

/* Merges the repository's config, and the config.worktree of each checkout. */
void settings_merge(struct repo *repo);

/* For a new private copy: copies the host's file, if there is one, and records it as the base.
 * `work` is the work tree that it is for, or NULL. Returns 0, or -1 with errno. */
int settings_seed(struct repo *repo, const char *file, const char *work);
