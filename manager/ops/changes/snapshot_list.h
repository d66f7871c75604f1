/* Lists a project's snapshots. Those that box keeps for the hostruns report are left out, and a
 * project without a store simply has none. */
#pragma once

#include "ops/changes/workspace.h"

struct snapshot_list_request {
    const char *box;
    bool measure; /* fill in `bytes_on_disk` */
};

struct snapshot_list_result {
    struct snapshots snapshots; /* oldest first; a damaged one has a `problem` */
    size_t undo_point; /* the index of the one that `box undo` goes to; the count if none */
    uint64_t bytes_on_disk;
};

#define autosnapshotlist CLEANUP(snapshot_list_result_free)

int op_snapshot_list(const struct op_context *op, const struct snapshot_list_request *request,
                     struct snapshot_list_result *result, struct error *err);
void snapshot_list_result_free(struct snapshot_list_result *result);

/* Adds the number and the name of each snapshot, for a shell to complete. Errors are ignored. */
void op_snapshot_names(const struct op_context *op, const char *box, struct strv *names);
