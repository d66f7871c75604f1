#include "ops/changes/run_snapshot.h"

#include "ops/changes/rollback.h"
#include "ops/changes/snapshot_create.h"
#include "ops/changes/writers.h"

#include <inttypes.h>
#include <signal.h>

static bool asks_for_snapshot(const struct policy *policy)
{
    return policy_is_on(policy, OPT_RESTORE) || policy_is_on(policy, OPT_SNAPSHOT);
}

/* Ctrl-C is meant for the command, and must not end box between the command and the rollback. */
static void block_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
}

static int keep_other_boxes_out(const struct op_context *op, int *busy, const struct strv *roots,
                                struct error *err)
{
    /* Closing the descriptor drops the marks that the run has made as an ordinary box. */
    fd_close(busy);
    *busy = busy_open(&op->places);

    if (writers_enter_as_restore(op, *busy, roots, err) < 0)
        return -1;
    if (writers_refuse_boxes(op, *busy, roots, NULL, err) < 0)
        return fail_in(err, "--restore would take back another box's work too");
    return 0;
}

int run_snapshot_take(const struct op_context *op, const char *project, const struct policy *policy,
                      int *busy, struct run_snapshot *run, struct error *err)
{
    /* Without a project, a setting is ignored, but a flag is an error. */
    if (!project && asks_for_snapshot(&op->policy))
        return fail(err, "there is no project to take a snapshot of; run this in one");
    if (!project || !asks_for_snapshot(policy))
        return 0;

    autoscope struct scope scope = {0};
    if (scope_from_policy(policy, &op->places, project, &scope, err) < 0)
        return -1;
    autostrv struct strv roots = {0};
    rollback_list_roots(project, &scope, &roots);

    bool rolls_back = policy_is_on(policy, OPT_RESTORE);
    if (rolls_back && keep_other_boxes_out(op, busy, &roots, err) < 0)
        return -1;

    autoworkspace struct workspace workspace = {0};
    if (workspace_open_project(op, project, STORE_WRITE, &workspace, err) < 0)
        return -1;
    if (writers_have_box(op, *busy, &roots))
        workspace.is_live = true;

    autosnapshot struct snapshot snapshot = {0};
    if (workspace_take_snapshot(op, &workspace, SNAPSHOT_START, NULL, &snapshot, err) < 0)
        return -1;
    if (!rolls_back)
        return 0;

    /* A reader keeps the snapshot from being removed, and lets other writers in. */
    if (workspace_reopen_store(op, &workspace, STORE_READ, err) < 0)
        return -1;

    *run = (struct run_snapshot){
        .project = project,
        .snapshot = snapshot,
        .rolls_back = true,
        .keeps_snapshot = policy_is_on(policy, OPT_SNAPSHOT),
    };
    snapshot = (struct snapshot){0};
    run->store = TAKE(workspace.store);

    block_interrupt();
    return 0;
}

static void report_rollback(const struct op_context *op, size_t count, uint64_t saved_as)
{
    if (count == 0)
        return;

    op_notice(op, "took back %zu change%s; `box snapshot restore %" PRIu64 "` brings %s back",
              count, count == 1 ? "" : "s", saved_as, count == 1 ? "it" : "them");
}

static int roll_back(const struct op_context *op, const struct run_snapshot *run, struct error *err)
{
    autoworkspace struct workspace workspace = {0};
    if (workspace_open_project(op, run->project, STORE_WRITE, &workspace, err) < 0)
        return -1;
    workspace.is_live = false;

    autorollback struct rollback rollback = {.workspace = &workspace, .target = &run->snapshot};
    if (rollback_prepare(op, &rollback, err) < 0)
        return -1;

    size_t count = rollback_count(&rollback);
    if (rollback_save(op, &rollback, err) < 0)
        return -1;
    if (rollback_apply(op, &rollback, err) < 0)
        return -1;

    /* If this snapshot stayed, `box undo` would no longer reach the work of an earlier agent. */
    struct error problem;
    if (!run->keeps_snapshot && snapshot_remove(workspace.store, run->snapshot.id, &problem) < 0)
        op_notice(op, "%s", problem.text);

    report_rollback(op, count, rollback.saved_as);
    workspace_prune(op, &workspace);
    return 0;
}

int run_snapshot_finish(const struct op_context *op, struct run_snapshot *run, bool run_failed,
                        struct error *err)
{
    if (!run->rolls_back)
        return 0;

    store_release(&run->store);

    struct error rollback_error;
    int result = roll_back(op, run, &rollback_error);
    if (result < 0) {
        if (run_failed)
            op_notice(op, "%s", err->text);

        *err = rollback_error;
        error_append(err, "`box snapshot restore %" PRIu64 "` tries the rollback again",
                     run->snapshot.id);
    }

    snapshot_free(&run->snapshot);
    *run = (struct run_snapshot){0};
    return result;
}
