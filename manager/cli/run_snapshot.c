/* box run --snapshot and --restore.
 *
 * With --restore the project is this run's alone from the snapshot to the rollback, which would
 * otherwise take back the work of other boxes too. */
#include "cli/undo.h"

#include <inttypes.h>
#include <signal.h>

/* Ctrl-C is for the command, and must not come between it and the rollback. */
static void defer_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
}

static int keep_to_itself(struct cli *cli, int *busy, const struct strv *places)
{
    fd_close(busy);
    *busy = busy_open(&cli->op.places);
    if (boxes_await_restore(cli, *busy, BUSY_RESTORE, places) < 0)
        return -1;
    return boxes_refuse_others(cli, *busy, places, NULL) < 0
               ? fail_in(&cli->err, "--restore would take back another box's work too")
               : 0;
}

int run_snapshot_begin(struct cli *cli, const char *project, const struct policy *policy, int *busy,
                       struct run_snapshot *run)
{
    bool restores = policy_is_on(policy, OPT_RESTORE), keeps = policy_is_on(policy, OPT_SNAPSHOT);
    if (!project &&
        (policy_is_on(&cli->op.policy, OPT_RESTORE) || policy_is_on(&cli->op.policy, OPT_SNAPSHOT)))
        return fail(&cli->err, "there is no project to take a snapshot of; run this in one");
    if (!project || (!restores && !keeps))
        return 0;
    autoscope struct scope scope = {0};
    autostrv struct strv places = {0};
    autoworkspace struct workspace workspace = {0};
    if (scope_from_policy(policy, &cli->op.places, project, &scope, &cli->err) < 0)
        return -1;
    rollback_places(project, &scope, &places);
    if ((restores && keep_to_itself(cli, busy, &places) < 0) ||
        workspace_open_at(cli, project, STORE_WRITE, &workspace) < 0)
        return -1;
    workspace.is_live |= boxes_find(cli, *busy, &places, 0) != 0;
    if (workspace_snapshot(cli, &workspace, SNAPSHOT_START, NULL, &run->snapshot) < 0)
        return -1;
    if (!restores)
        return 0;
    if (rollback_reopen(cli, &workspace, STORE_READ) < 0)
        return -1;
    run->held = TAKE(workspace.store);
    run->restores = true;
    run->keeps = keeps;
    defer_interrupt();
    return 0;
}

static int roll_back(struct cli *cli, const char *project, const struct run_snapshot *run)
{
    autoworkspace struct workspace workspace = {0};
    autorollback struct rollback rollback = {&workspace, .target = &run->snapshot};
    if (workspace_open_at(cli, project, STORE_WRITE, &workspace) < 0)
        return -1;
    workspace.is_live = false;
    if (rollback_plan(cli, &rollback, true) < 0)
        return -1;
    size_t count = rollback_count(&rollback);
    if (rollback_save(cli, &rollback) < 0 || rollback_take(cli, &rollback) < 0)
        return -1;
    /* Left there, it would stand between `box undo` and the work of an earlier agent. */
    if (!run->keeps && snapshot_remove(workspace.store, run->snapshot.id, &cli->err) < 0)
        say("%s", cli->err.text);
    if (count)
        say("took back %zu change%s; `box snapshot restore %" PRIu64 "` brings %s back", count,
            count == 1 ? "" : "s", rollback.saved_as, count == 1 ? "it" : "them");
    rollback_prune(&rollback);
    return 0;
}

int run_snapshot_end(struct cli *cli, const char *project, struct run_snapshot *run, int status)
{
    autofree char *failure = status < 0 && run->restores ? xstrdup(cli->err.text) : NULL;
    store_release(&run->held);
    if (run->restores && roll_back(cli, project, run) < 0) {
        if (failure)
            say("%s", failure);
        status = fail_hint(&cli->err, "`box snapshot restore %" PRIu64 "` tries the rollback again",
                           run->snapshot.id);
    } else if (failure) {
        error_set(&cli->err, "%s", failure);
    }
    snapshot_free(&run->snapshot);
    return status;
}
