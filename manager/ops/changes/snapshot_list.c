#include "ops/changes/snapshot_list.h"

#include "project/snapshot/prune.h"

#include <errno.h>
#include <inttypes.h>

/* After workspace_open_box has failed. Its ENOENT can also mean that no box has that name. */
static bool only_store_is_missing(const struct op_context *op, const char *box,
                                  const struct error *err)
{
    if (err->code != ENOENT)
        return false;
    if (!box)
        return true;

    autorecord struct record record = {0};
    struct error ignored;
    return registry_find(&op->places, box, &record, &ignored) == 0;
}

static void drop_internal_snapshots(struct snapshots *all)
{
    size_t kept = 0;

    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].kind == SNAPSHOT_HOST_FILES)
            snapshot_free(&all->items[i]);
        else
            all->items[kept++] = all->items[i];
    }
    all->count = kept;
}

int op_snapshot_list(const struct op_context *op, const struct snapshot_list_request *request,
                     struct snapshot_list_result *result, struct error *err)
{
    *result = (struct snapshot_list_result){0};

    autoworkspace struct workspace workspace = {0};
    if (workspace_open_box(op, request->box, STORE_READ, &workspace, err) < 0)
        return only_store_is_missing(op, request->box, err) ? 0 : -1;

    if (snapshot_list(workspace.store, &result->snapshots, err) < 0)
        return -1;
    drop_internal_snapshots(&result->snapshots);

    result->undo_point = prune_undo_point(&result->snapshots);
    if (request->measure)
        result->bytes_on_disk = prune_measure(workspace.store);
    return 0;
}

void snapshot_list_result_free(struct snapshot_list_result *result)
{
    snapshots_free(&result->snapshots);
}

void op_snapshot_names(const struct op_context *op, const char *box, struct strv *names)
{
    struct snapshot_list_request request = {.box = box};
    autosnapshotlist struct snapshot_list_result list = {0};
    struct error ignored;
    if (op_snapshot_list(op, &request, &list, &ignored) < 0)
        return;

    for (size_t i = 0; i < list.snapshots.count; i++) {
        const struct snapshot *snapshot = &list.snapshots.items[i];
        strv_add_owned(names, xformat("%" PRIu64, snapshot->id));
        if (snapshot->name)
            strv_add(names, snapshot->name);
    }
}
