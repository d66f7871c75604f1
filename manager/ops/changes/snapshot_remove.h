/* Removes snapshots, by name or by age, and reclaims the disk space that only they used. */
#pragma once

#include "ops/changes/workspace.h"

struct snapshot_remove_request {
    const char *box;
    const struct strv *snapshots; /* numbers or names; if one is unknown, none is removed */
    bool dry_run;
};

struct snapshot_clean_request {
    const char *box;
    bool by_age; /* else the rule of project/snapshot/prune.h chooses */
    int64_t older_than_seconds;
    bool force; /* with `by_age`: also remove the snapshot that `box undo` goes to */
    bool dry_run;
};

struct snapshot_removal {
    struct snapshots removed; /* without those that box keeps for its own use */
    uint64_t freed_bytes;
    char *reclaim_problem; /* why not all of their space was freed, or NULL */
};

#define autosnapshotremoval CLEANUP(snapshot_removal_free)

int op_snapshot_remove(const struct op_context *op, const struct snapshot_remove_request *request,
                       struct snapshot_removal *result, struct error *err);
int op_snapshot_clean(const struct op_context *op, const struct snapshot_clean_request *request,
                      struct snapshot_removal *result, struct error *err);
void snapshot_removal_free(struct snapshot_removal *result);
