/* Wrappers over ops/changes, for callers that still pass a struct cli. */
#include "cli/changes.h"
#include "cli/diff.h"
#include "cli/host_runs.h"
#include "cli/snapshots.h"
#include "cli/undo.h"
#include "ops/changes/diff.h"
#include "ops/changes/snapshot_create.h"
#include "ops/changes/snapshot_list.h"

int workspace_open(struct cli *cli, enum store_access access, struct workspace *workspace)
{
    return workspace_open_box(&cli->op, cli->flags[FLAG_BOX], access, workspace, &cli->err);
}

int workspace_policy(struct cli *cli, const char *project, const struct record *record,
                     struct policy *policy)
{
    return workspace_load_policy(&cli->op, project, record, policy, &cli->err);
}

int workspace_snapshot(struct cli *cli, struct workspace *workspace, enum snapshot_kind kind,
                       const char *name, struct snapshot *snapshot)
{
    return workspace_take_snapshot(&cli->op, workspace, kind, name, snapshot, &cli->err);
}

int workspace_before_job(struct cli *cli, const struct record *record,
                         const struct running_box *box, bool is_idle)
{
    return snapshot_before_job(&cli->op, record, box, is_idle, NULL, &cli->err);
}

int workspace_refuse_restore(struct cli *cli)
{
    return op_refuse_restore(&cli->op, &cli->err);
}

int host_runs_begin(struct cli *cli, const char *project, struct hostruns *watch)
{
    return hostruns_report_before_run(&cli->op, project, watch, &cli->err);
}

void host_runs_end(struct cli *cli, struct hostruns *watch)
{
    hostruns_report_after_run(&cli->op, watch);
}

int host_runs_tell(struct cli *cli, const struct record *record, enum hostruns_moment moment,
                   int status)
{
    hostruns_report_box(&cli->op, record, moment);
    return status;
}

void boxes_await_restore(struct cli *cli, int busy, enum busy_role role, const struct strv *paths)
{
    (void)role;
    writers_enter_as_box(&cli->op, busy, paths);
}

int run_snapshot_begin(struct cli *cli, const char *project, const struct policy *policy, int *busy,
                       struct run_snapshot *run)
{
    return run_snapshot_take(&cli->op, project, policy, busy, run, &cli->err);
}

int run_snapshot_end(struct cli *cli, const char *project, struct run_snapshot *run, int status)
{
    (void)project;
    if (run_snapshot_finish(&cli->op, run, status < 0, &cli->err) < 0)
        return -1;
    return status;
}

void snapshots_add_names(struct cli *line, struct strv *found)
{
    op_snapshot_names(&line->op, line->flags[FLAG_BOX], found);
}

int diff_since(struct cli *cli, const char *from, const struct diff_filter *filter)
{
    struct diff_request request = {
        .box = cli->flags[FLAG_BOX],
        .from = from,
        .filter = filter->shows,
        .filter_data = filter->data,
    };
    autodiff struct diff_result diff = {0};
    if (op_diff(&cli->op, &request, &diff, &cli->err) < 0)
        return -1;

    autofree char *heading = diff_heading(&diff);
    say("%s", heading);

    struct change_writer writer = change_writer_for_stdout(false);
    struct patch_source patch = diff_patch_source(&diff, true);
    struct change_list list = diff_change_list(&diff);
    if (cli->flags[FLAG_PATCH])
        change_text_patch(&cli->op, &patch, &writer);
    else
        change_text_summary(&list, &writer);
    return 0;
}
