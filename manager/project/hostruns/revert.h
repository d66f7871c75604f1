/* Works out how the user can revert each finding.
 *
 * If the undo point (see snapshot_can_be_undo_point) holds a file as it was, `box undo PATH`
 * reverts it. For the other files, their copies (copies.h) are saved as a snapshot that covers only
 * those paths. */
#pragma once

#include "project/hostruns/hostruns.h"
#include "project/snapshot/snapshot.h"

enum revert_way {
    REVERT_NONE,  /* there is no earlier version */
    REVERT_UNDO,  /* with `box undo PATH` */
    REVERT_SAVED, /* by restoring the path from the snapshot in `saved` */
    REVERT_POINT, /* by restoring the path from the snapshot in `point` */
};

struct revert_plan {
    /* Input: do not rely on the undo point, because a new snapshot is about to move it. */
    bool by_number;

    /* Input: if any file has to be saved, save all, so that one snapshot lists every finding. */
    bool saves_all;

    /* Output: one for each finding. It is set even on failure, and the caller frees it. */
    enum revert_way *ways;

    /* Output: the id of the snapshot that was saved, or 0. */
    uint64_t saved;

    /* Output: the id of the undo point, or 0. */
    uint64_t point;
};

/* Fills in the plan for some of `hostruns->findings`, and saves a snapshot if that is needed.
 * `record` is NULL for a directory without a box. */
int hostruns_plan_revert(const struct places *places, const struct record *record,
                         const struct hostruns *hostruns, const struct hostruns_findings *findings,
                         struct revert_plan *plan, struct error *err);

/* Finds the snapshot for `box undo PATH...`. That is the undo point, unless it is missing or does
 * not cover all paths and a snapshot from hostruns_plan_revert does. Then it is the latest of
 * those. */
int hostruns_find_undo_point(struct store *store, const struct strv *paths,
                             struct snapshot *snapshot, struct error *err);
