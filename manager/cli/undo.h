/* Taking a project back to a snapshot, for `box undo`, `box snapshot restore` and `box run`. */
#pragma once

#include "cli/workspace.h"
#include "project/snapshot/restore.h"
#include "registry/busy.h"

/* `box snapshot restore ID [PATH...]`: the first word is "restore". */
int cmd_snapshot_restore(struct cli *cli);

/* undo_boxes.c: who else writes there. `busy` is from busy_open, and `paths` are absolute. */

/* busy_enter, for as long as it takes, and says so. */
int boxes_await_restore(struct cli *cli, int busy, enum busy_role role, const struct strv *paths);

/* The supervisor of the project's own box, or 0. */
pid_t boxes_own(const struct cli *cli, const struct record *record);

/* The process of a box that can write there, but not `except`; or 0. */
pid_t boxes_find(const struct cli *cli, int busy, const struct strv *paths, pid_t except);

/* Fails if a box can write there, other than that of `own`, which may be NULL. */
int boxes_refuse_others(struct cli *cli, int busy, const struct strv *paths,
                        const struct record *own);

/* rollback.c: one look at the project, and the way from there to a snapshot. */
struct rollback {
    struct workspace *workspace;
    const struct snapshot *target;
    const struct strv *only; /* optional */

    struct catalog wanted, found;
    struct restore restore;
    uint64_t saved_as; /* the snapshot of what was found, or 0 */
};

#define autorollback CLEANUP(rollback_free)

/* Where a restore of this scope writes, as absolute paths. */
void rollback_places(const char *project, const struct scope *scope, struct strv *paths);

/* Lets go of the workspace's store, if it is open, and opens it anew. */
int rollback_reopen(struct cli *cli, struct workspace *workspace, enum store_access access);

/* Finds the steps. With `to_take`, which needs a store to write to and no box running, it also
 * stores what it finds, and verifies. */
int rollback_plan(struct cli *cli, struct rollback *rollback, bool to_take);

/* The steps that change more than an mtime. */
size_t rollback_count(const struct rollback *rollback);

/* Saves what was found as a snapshot. */
int rollback_save(struct cli *cli, struct rollback *rollback);

/* Takes the steps, and names what it has left. Fails if any step did. */
int rollback_take(struct cli *cli, struct rollback *rollback);

/* Once it has succeeded: before that, the rule might remove its target. */
void rollback_prune(const struct rollback *rollback);

void rollback_free(struct rollback *rollback);

/* run_snapshot.c: --snapshot and --restore around `box run`. */
struct run_snapshot {
    struct snapshot snapshot;
    struct store *held; /* so that nobody removes that meanwhile */
    bool restores, keeps;
};

/* To restore, it replaces `busy` with a descriptor that keeps all others out. */
int run_snapshot_begin(struct cli *cli, const char *project, const struct policy *policy, int *busy,
                       struct run_snapshot *run);

/* Once the box is gone. Returns `status`, unless the restore fails. */
int run_snapshot_end(struct cli *cli, const char *project, struct run_snapshot *run, int status);
