/* Merges the index of a checkout, path by path.
 *
 * Of an entry from the box, the host takes the path, the mode and the object. It never takes the
 * recorded status of the file or the bit "assume unchanged": with those, a box could hide a changed
 * file from the host's `git status`.
 *
 * `git status` enters each repository for which the index has a gitlink, and obeys its config. So a
 * gitlink to a repository that the running box can write to is "shielded": it gets the bit "assume
 * unchanged" on the host until the box has ended and the repository has been checked. */
#pragma once

#include "project/gitsync/refs.h"

/* Tells `refs` which side has to wait. */
void staging_merge(struct repo *repo, const struct checkout *checkout, struct refs_merge *refs);

/* For a new private copy of a checkout: copies the host's index, and records it as the base. */
int staging_seed(struct repo *repo, const char *checkout);

/* Deletes the base of a checkout that is gone. */
void staging_forget(struct repo *repo, const char *checkout);

/* Has the next merges shield the repository in this work tree. */
void staging_shield(struct pass *pass, const char *work);
