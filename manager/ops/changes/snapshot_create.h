/* Takes snapshots: on request, and before an agent or a job starts. */
#pragma once

#include "ops/changes/workspace.h"
#include "session/client/client.h"

struct snapshot_create_request {
    const char *box;
    enum snapshot_kind kind; /* SNAPSHOT_MANUAL for a person, SNAPSHOT_AGENT for an agent */
    const char *name;        /* optional */
};

/* The result is the new snapshot, which the caller frees with snapshot_free. */
int op_snapshot_create(const struct op_context *op, const struct snapshot_create_request *request,
                       struct snapshot *result, struct error *err);

/* The rest is for other operations. */

/* Saves what the workspace's policy covers, within its budget, and then prunes the store. What
 * could not be read becomes a notice. `name` may be NULL. */
int workspace_take_snapshot(const struct op_context *op, struct workspace *workspace,
                            enum snapshot_kind kind, const char *name, struct snapshot *snapshot,
                            struct error *err);

/* Takes the snapshot before a job starts in a running box. `box_is_idle` says that the box has not
 * run anything yet. `id`, unless NULL, gets the number of the snapshot. */
int snapshot_before_job(const struct op_context *op, const struct record *record,
                        const struct running_box *box, bool box_is_idle, uint64_t *id,
                        struct error *err);

/* The policy's snapshot_mb in bytes. 0 means that there is no limit. */
uint64_t snapshot_budget(const struct policy *policy);
