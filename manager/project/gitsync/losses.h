/* Finds the commits that the host would lose by taking over a box's refs. */
#pragma once

#include "project/gitsync/refs.h"
#include "project/gitsync/refs_write.h"

/* Sets `keep` in each update that deletes or rewinds a branch or a tag, and in any other whose old
 * commit would be left in no ref. `dropped` gets the commits that the box has made and dropped
 * again since the last pass. When in doubt, it keeps. */
void losses_find(const struct repo *repo, const struct refs_merge *merge,
                 struct ref_update *updates, size_t count, struct strv *dropped);

/* Call this after an update. It tells the user what has been kept, unless the ref was made by the
 * very run that has now dropped it. */
void losses_report(struct repo *repo, const struct ref_update *update);

/* With `was_rewritten`, the commit has a successor, so the user need not hear of it. */
void losses_keep_dropped_commit(struct repo *repo, const char *id, bool was_rewritten);
