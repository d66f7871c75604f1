/* box undo and box snapshot restore.
 *
 * Nothing is locked while the question is open. After the answer the plan is made again, with all
 * boxes kept out, and the question returns if that plan has more in it. */
#include "cli/undo.h"

#include "base/text.h"
#include "cli/changes.h"
#include "cli/earlier.h"
#include "ops/changes/rollback.h"
#include "project/hostruns/marks.h"
#include "project/hostruns/revert.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* What a stage returns, besides 0 for going on and FAILED. */
enum {
    FINISHED = 1,
    OUTDATED
};

struct undo {
    struct cli *cli;
    struct workspace workspace;
    struct snapshot target;
    struct strv only, places;
    int busy;
    bool is_named; /* the user chose the snapshot */
    bool was_asked, may_stop;
    struct catalog agreed; /* the paths in the plan that was shown */
};

static void undo_free(struct undo *undo)
{
    fd_close(&undo->busy);
    workspace_close(&undo->workspace);
    snapshot_free(&undo->target);
    strv_free(&undo->only);
    strv_free(&undo->places);
    catalog_free(&undo->agreed);
}

static char *describe(const struct snapshot *snapshot)
{
    autojson cJSON *json = snapshot_to_json(snapshot);
    return summary_point_text(json);
}

/* Restore, import and agent snapshots hold what a box or a stranger wrote, so there the files that
 * the host will run are marked. */
static struct change_list list_of(const struct undo *undo, const struct rollback *rollback,
                                  struct hostruns_marks *marks)
{
    const struct changes *steps = &rollback->restore.steps;
    struct error err;
    if ((undo->target.kind == SNAPSHOT_RESTORE || undo->target.kind == SNAPSHOT_IMPORT ||
         undo->target.kind == SNAPSHOT_AGENT) &&
        hostruns_marks_make(&undo->cli->op.places, undo->workspace.store, &rollback->found,
                            &rollback->wanted, steps, marks, &err) < 0)
        say("%s", err.text);
    return (struct change_list){steps, marks->reasons, &undo->only, .is_plan = true};
}

static char *advice_for(const struct undo *undo, const struct rollback *rollback)
{
    return undo->is_named ? NULL
                          : earlier_advice(undo->cli, undo->workspace.store, &undo->target,
                                           &rollback->wanted, &undo->only);
}

static void say_earlier(const struct undo *undo, const struct rollback *rollback)
{
    autofree char *advice = advice_for(undo, rollback);
    if (advice)
        say("%s", advice);
}

static void show_plan(const struct undo *undo, const struct rollback *rollback)
{
    if (undo->cli->flags[FLAG_JSON] || !rollback_count(rollback))
        return;
    automarks struct hostruns_marks marks = {0};
    struct change_list list = list_of(undo, rollback, &marks);
    autofree char *target = describe(&undo->target);
    say("to go back to %s:", target);
    print_changes(&list);
    fflush(stdout);
    if (!undo->only.count && !earlier_has_work(&rollback->restore.steps))
        say_earlier(undo, rollback);
}

static void print_outcome(const struct undo *undo, const struct rollback *rollback, bool restored)
{
    if (!undo->cli->flags[FLAG_JSON])
        return;
    automarks struct hostruns_marks marks = {0};
    struct change_list list = list_of(undo, rollback, &marks);
    autojson cJSON *head = cJSON_CreateObject();
    json_set(head, "snapshot", snapshot_to_json(&undo->target));
    json_set_bool(head, "restored", restored);
    json_set(head, "saved_as",
             rollback->saved_as ? cJSON_CreateNumber((double)rollback->saved_as)
                                : cJSON_CreateNull());
    json_set_strings(head, "notices", &rollback->restore.notices.lines);
    json_set_strings(head, "failures", &rollback->restore.failures.lines);
    print_changes_json(&list, head);
}

static void say_nothing_to_do(const struct undo *undo, const struct rollback *rollback)
{
    autofree char *target = describe(&undo->target);
    say("nothing to undo: %s as in %s%s", undo->only.count ? "those paths are" : "all is", target,
        rollback->restore.steps.count ? ", but for modification times" : "");
    say_earlier(undo, rollback);
}

static int make_plan(struct undo *undo, struct rollback *rollback, bool to_take)
{
    if ((to_take ? rollback_prepare : rollback_preview)(&undo->cli->op, rollback, &undo->cli->err) <
        0)
        return -1;
    struct error *err = &undo->cli->err;
    if (check_named_paths(&undo->only, &undo->target, &rollback->wanted, &rollback->found, err) ==
        0)
        return 0;
    autofree char *advice = advice_for(undo, rollback);
    return advice ? fail_hint(err, "%s", advice) : -1;
}

static int confirm(struct undo *undo, const struct rollback *rollback)
{
    const struct changes *steps = &rollback->restore.steps;
    struct error *err = &undo->cli->err;
    catalog_free(&undo->agreed);
    for (const struct change *step = steps->items; step < steps->items + steps->count; step++)
        if (step->traits != CHANGE_MTIME)
            catalog_add(&undo->agreed, &(struct entry){.path = step->path});
    catalog_sort(&undo->agreed);
    store_release(&undo->workspace.store);
    undo->was_asked = true;
    int answer = ask("%s The present state is saved first.",
                     undo->may_stop ? "The box is running. Stop it and restore?" : "Restore?");
    if (answer < 0)
        return fail(err, "nothing was restored: there is no terminal to ask on; add -f%s",
                    undo->may_stop ? ", which also stops the running box" : "");
    return answer ? 0 : fail(err, "nothing was restored");
}

static int preview(struct undo *undo)
{
    struct cli *cli = undo->cli;
    bool dry_run = cli->flags[FLAG_DRY_RUN], force = cli->flags[FLAG_FORCE];
    if (!dry_run && writers_refuse_boxes(&cli->op, undo->busy, &undo->places,
                                         &undo->workspace.record, &cli->err) < 0)
        return FAILED;
    undo->may_stop = writers_supervisor(&cli->op, &undo->workspace.record);
    /* With -f, the only use of a preview is to spare a running box. */
    if (force && !dry_run && !undo->may_stop)
        return 0;
    undo->workspace.is_live =
        undo->may_stop || writers_have_box(&cli->op, undo->busy, &undo->places);
    autorollback struct rollback rollback = {&undo->workspace, &undo->target, .only = &undo->only};
    if (make_plan(undo, &rollback, false) < 0)
        return FAILED;
    bool is_empty = !rollback_count(&rollback);
    if (force && !dry_run && !is_empty)
        return 0;
    show_plan(undo, &rollback);
    if (!is_empty && !dry_run)
        return confirm(undo, &rollback);
    say_all(&rollback.restore.notices.lines);
    if (is_empty)
        say_nothing_to_do(undo, &rollback);
    print_outcome(undo, &rollback, false);
    return FINISHED;
}

/* The box is stopped, not frozen: a file that is replaced loses the mount that hides or guards it.
 */
static int keep_boxes_out(struct undo *undo)
{
    struct cli *cli = undo->cli;
    const struct record *record = &undo->workspace.record;
    store_release(&undo->workspace.store);
    if (writers_enter_as_restore(&cli->op, undo->busy, &undo->places, &cli->err) < 0 ||
        writers_refuse_boxes(&cli->op, undo->busy, &undo->places, record, &cli->err) < 0)
        return FAILED;
    if (!writers_supervisor(&cli->op, record))
        return 0;
    if (undo->was_asked && !undo->may_stop)
        return OUTDATED;
    if (client_stop(&cli->op.places, record->id, &cli->err) < 0)
        return FAILED;
    say("stopped %s; `box` starts it again", record_name(record));
    return say_news(cli, record->id,
                    writers_refuse_boxes(&cli->op, undo->busy, &undo->places, NULL, &cli->err));
}

static bool was_agreed(const struct undo *undo, const struct changes *steps)
{
    for (const struct change *step = steps->items; step < steps->items + steps->count; step++)
        if (step->traits != CHANGE_MTIME && !catalog_find(&undo->agreed, step->path) &&
            !(step->before && (step->before->flags & ENTRY_UNREAD)))
            return false;
    return true;
}

/* Unasked, `box undo` would now take the restore itself back. */
static void say_if_point_differs(const struct undo *undo)
{
    autosnapshot struct snapshot point = {0};
    struct error unused;
    if (undo->only.count || !snapshot_is_point(&undo->target) ||
        snapshot_find(undo->workspace.store, NULL, &point, &unused) < 0 ||
        point.id == undo->target.id)
        return;
    say("`box diff` and `box undo` still start from snapshot %" PRIu64
        "; `box snapshot create` moves that point here",
        point.id);
}

static int carry_out(struct undo *undo)
{
    struct cli *cli = undo->cli;
    autorollback struct rollback rollback = {&undo->workspace, &undo->target, .only = &undo->only};
    undo->workspace.is_live = false;
    signal(SIGPIPE, SIG_IGN); /* `| head` must not cut the restore short */
    if (workspace_reopen_store(&cli->op, &undo->workspace, STORE_WRITE, &cli->err) < 0 ||
        make_plan(undo, &rollback, true) < 0)
        return FAILED;
    if (undo->was_asked && !was_agreed(undo, &rollback.restore.steps))
        return OUTDATED;
    if (!undo->was_asked)
        show_plan(undo, &rollback);
    if (rollback.restore.steps.count) {
        if (rollback_save(&cli->op, &rollback, &cli->err) < 0)
            return FAILED;
        autofree char *command = earlier_command(cli, rollback.saved_as, NULL);
        say("saved the present state; `%s` brings it back", command);
    }
    int result = rollback_apply(&cli->op, &rollback, &cli->err);
    print_outcome(undo, &rollback, result == 0);
    if (result < 0)
        return FAILED;
    autofree char *target = describe(&undo->target);
    if (rollback.restore.steps.count)
        say("restored %s", target);
    else
        say_nothing_to_do(undo, &rollback);
    say_if_point_differs(undo);
    autofree char *here = getcwd(NULL, 0);
    if (!here)
        say("your shell is in a folder that was deleted; `cd` to the project again");
    workspace_prune(&cli->op, &undo->workspace);
    return FINISHED;
}

/* `which` names a snapshot, or is NULL for the point of `box undo`. */
static int go_back(struct cli *cli, const char *which, char *const *paths)
{
    CLEANUP(undo_free) struct undo undo = {cli, .busy = -1, .is_named = which != NULL};
    if (cli->flags[FLAG_JSON] && !cli->flags[FLAG_FORCE] && !cli->flags[FLAG_DRY_RUN])
        return misuse(cli, "--json cannot ask; add -f to restore, or --dry-run to see the plan");
    autostrv struct strv typed = {0};
    for (; *paths; paths++)
        strv_add(&typed, *paths);
    int status = workspace_open(cli, STORE_READ, &undo.workspace);
    if (status < 0 || (status = workspace_resolve_paths(&cli->op, &undo.workspace, &typed,
                                                        &undo.only, &cli->err)) < 0)
        return status;
    if ((which
             ? snapshot_find(undo.workspace.store, which, &undo.target, &cli->err)
             : hostruns_find_point(undo.workspace.store, &undo.only, &undo.target, &cli->err)) < 0)
        return FAILED;
    rollback_list_roots(undo.workspace.project, &undo.target.scope, &undo.places);
    undo.busy = busy_open(&cli->op.places);
    for (;;) {
        if ((status = preview(&undo)) == 0 && (status = keep_boxes_out(&undo)) == 0)
            status = carry_out(&undo);
        if (status != OUTDATED)
            return status == FINISHED ? 0 : status;
        busy_clear(undo.busy, BUSY_RESTORE);
        say("the project or its box has changed meanwhile, so nothing is restored yet");
        if (workspace_reopen_store(&cli->op, &undo.workspace, STORE_READ, &cli->err) < 0)
            return FAILED;
    }
}

int cmd_undo(struct cli *cli)
{
    return go_back(cli, NULL, strv_argv(&cli->words));
}

int cmd_snapshot_restore(struct cli *cli)
{
    if (cli->words.count < 2)
        return misuse(cli, "name the snapshot: `box snapshot restore ID [PATH...]`; "
                           "`box snapshot list` shows them");
    return go_back(cli, cli->words.items[1], cli->words.items + 2);
}
