/* How each finding of a watch can be taken back. Where the snapshot that `box undo` returns to does
 * not hold a file as it was, the watch's own copy goes into a snapshot of just those files. */
#pragma once

#include "project/hostruns/hostruns.h"
#include "project/snapshot/snapshot.h"

enum revert_way {
    REVERT_NONE,
    REVERT_UNDO,
    REVERT_SAVED,
};

struct revert_plan {
    bool by_number;        /* `box undo` is about to mean another snapshot */
    bool saves_all;        /* if one needs saving, so that one snapshot lists them all */
    enum revert_way *ways; /* one for each finding, also on failure; the caller frees them */
    uint64_t saved;        /* the snapshot of REVERT_SAVED, or 0 */
};

/* `record` is NULL for a folder without a box. */
int hostruns_plan_revert(const struct places *places, const struct record *record,
                         struct hostruns *watch, struct revert_plan *plan, struct error *err);

/* The snapshot for `box undo PATH...`: the usual point, or if that is missing or does not cover the
 * paths, the latest of those that hostruns_plan_revert has saved which does. */
int hostruns_find_point(struct store *store, const struct strv *paths, struct snapshot *snapshot,
                        struct error *err);
