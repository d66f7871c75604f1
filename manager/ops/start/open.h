/* Opens a project's box for work: reports what its last run has left, starts it if need be, and
 * takes the snapshot that `box undo` goes back to. Agents, jobs and servers all begin here. */
#pragma once

#include "ops/start/lasting.h"

enum snapshot_rule {
    /* For single jobs: only the caller's own flag counts. If a saved setting did, every job would
     * move the undo point. */
    SNAPSHOT_IF_CALLER_ASKS,

    /* For an agent, or a server that works for one. */
    SNAPSHOT_UNLESS_TURNED_OFF,
};

struct open_request {
    struct lasting_request box;
    enum snapshot_rule snapshot;
    bool needs_home; /* for a shell session, which is kept there */
};

/* Connects `client`, unless that has been done. `snapshot_id`, which may be NULL, gets the number
 * of the snapshot if one is taken. The context's policy must have been through
 * policy_anchor. */
int open_box(const struct op_context *op, const struct open_request *request, struct client *client,
             uint64_t *snapshot_id, struct error *err);
