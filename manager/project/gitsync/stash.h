/* Merges the lists of stashes. A stash that the box drops is kept on the host, below refs/box/. */
#pragma once

#include "project/gitsync/pass.h"

void stash_merge(struct repo *repo);

/* For a new private copy: records its stashes as the base. */
int stash_record_base(struct repo *repo, struct error *err);
