/* Removing snapshots, and reclaiming what only they used. All of it needs a writer's store. */
#pragma once

#include "project/snapshot/snapshot.h"

enum {
    PRUNE_KEEP_NEWEST = 20,
    PRUNE_KEEP_DAYS = 30,
};

/* Of start snapshots, and of restore snapshots, these stay: the newest PRUNE_KEEP_NEWEST, as many
 * that differ from the next, and the first of each day for PRUNE_KEEP_DAYS. `goes` has a flag for
 * each snapshot. */
void prune_choose_by_rule(const struct snapshots *all, int64_t now, bool *goes);

/* The position of the point of `box undo`, or the count if there is none. */
size_t prune_undo_point(const struct snapshots *all);

/* Applies the rule, and now and then reclaims room. Call it when the work that saved a snapshot is
 * over. It does nothing while a reader has the store open. What fails is left for the next time. */
void snapshot_prune(struct store *store, struct progress *progress);

/* Removes the flagged snapshots, and reclaims all unused room. `problem` gets why the second
 * failed, or an empty text. */
int prune_remove(struct store *store, const struct snapshots *all, const bool *goes,
                 struct progress *progress, struct error *problem, struct error *err);

/* What the store takes on disk. */
uint64_t prune_measure(const struct store *store);
