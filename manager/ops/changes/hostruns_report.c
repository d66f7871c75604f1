#include "ops/changes/hostruns_report.h"

#include "base/path.h"
#include "base/text.h"
#include "ops/lookup.h"
#include "project/hostruns/revert.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FINDINGS_SHOWN_MAX = 25,
    QUICK_FOLDERS_MAX = 1000, /* a project with more folders is not checked after each job */
};

static const char *const finding_verbs[] = {
    [FINDING_NEW] = "is new",
    [FINDING_APPEARED] = "is new",
    [FINDING_CHANGED] = "has changed",
    [FINDING_DELETED] = "is gone",
};

struct report {
    const struct op_context *op;
    const char *project;
    const char *box_flag; /* " -b ID" if the current folder does not select the box, else "" */
    struct revert_plan plan;
};

/* Returns a path of the project, quoted, as a box command in the current folder has to name it. */
static char *path_operand(const struct report *report, const char *path)
{
    autofree char *absolute = path_join(report->project, path);

    /* With -b, paths are relative to the project. */
    const char *base = *report->box_flag ? report->project : report->op->places.cwd;
    const char *relative = base ? path_below(absolute, base) : NULL;
    if (!relative)
        return text_quote(absolute);

    /* The operand must be neither empty nor taken for a flag. */
    if (!*relative || *relative == '-') {
        autofree char *dotted = xformat("./%s", relative);
        return text_quote(dotted);
    }
    return text_quote(relative);
}

static void suggest_commands(const struct report *report, enum revert_way way, const char *path)
{
    const struct op_context *op = report->op;
    const char *box_flag = report->box_flag;
    autofree char *operand = path_operand(report, path);

    if (way == REVERT_UNDO) {
        op_notice(op, "    see: box diff%s --patch %s    revert: box undo%s %s", box_flag, operand,
                  box_flag, operand);
    } else if (way == REVERT_NONE) {
        /* less knows no -b, so from another folder it needs the whole path. */
        autofree char *absolute = path_join(report->project, path);
        autofree char *quoted = text_quote(absolute);
        op_notice(op, "    see: less %s    box has no earlier version",
                  *box_flag ? quoted : operand);
    } else {
        op_notice(op,
                  "    see: box snapshot diff%s --patch %" PRIu64
                  "    revert: box snapshot restore%s %" PRIu64 " %s",
                  box_flag, report->plan.saved, box_flag, report->plan.saved, operand);
    }
}

static void list_findings(const struct report *report, const struct hostruns_findings *findings)
{
    const struct op_context *op = report->op;
    op_notice(op, "since a box started here, files that the host runs unasked have changed:");

    for (size_t i = 0; i < findings->count && i < FINDINGS_SHOWN_MAX; i++) {
        const struct hostruns_finding *finding = &findings->items[i];
        if (finding->kind == FINDING_UNSEARCHABLE) {
            op_notice(op, "  %s/ cannot be searched, and may hide some",
                      *finding->path ? finding->path : ".");
            continue;
        }

        op_notice(op, "  %s %s: %s", finding->path, finding_verbs[finding->kind], finding->why);
        suggest_commands(report, report->plan.ways[i], finding->path);
    }

    if (findings->count <= FINDINGS_SHOWN_MAX)
        return;

    size_t more = findings->count - FINDINGS_SHOWN_MAX;
    if (report->plan.saved)
        op_notice(op, "  and %zu more: `box snapshot diff%s %" PRIu64 "` lists them", more,
                  report->box_flag, report->plan.saved);
    else
        op_notice(op, "  and %zu more: `box diff%s` marks them", more, report->box_flag);
}

/* Whether a command in the current folder means this project without -b. */
static bool is_current_project(const struct places *places, const char *project)
{
    if (!places->cwd)
        return false;

    autofree char *found = project_search(places, places->cwd);
    if (found)
        return text_is(found, project);
    return path_within(places->cwd, project);
}

/* Reports what hostruns_check has found. `record` is NULL for a folder without a box. With
 * `by_number`, the suggested commands name their snapshot rather than use `box undo`. */
static void report_findings(const struct op_context *op, const struct record *record,
                            struct hostruns *watch, bool by_number)
{
    if (watch->look.found.is_cut)
        op_notice(op, "%s has too many files that the host runs, or too deep, to check them all",
                  watch->project);
    if (!watch->findings.count)
        return;

    autobuf struct buf box_flag = {0};
    if (record && !is_current_project(&op->places, watch->project))
        buf_printf(&box_flag, " -b %s", record->id);

    struct report report = {
        .op = op,
        .project = watch->project,
        .box_flag = buf_text(&box_flag),
        .plan.by_number = by_number,
        .plan.saves_all = watch->findings.count > FINDINGS_SHOWN_MAX,
    };
    struct error err;
    int planned = hostruns_plan_revert(&op->places, record, watch, &report.plan, &err);

    list_findings(&report, &watch->findings);
    if (planned < 0)
        op_notice(op, "their earlier versions could not be saved: %s", err.text);
    free(report.plan.ways);
}

static void check_throwaway_box(const struct op_context *op, struct hostruns *watch, bool by_number)
{
    hostruns_check(watch, false);

    /* If the project also has a lasting box, the snapshots are in that one's store. */
    autorecord struct record record = {0};
    bool has_box = false;
    if (watch->findings.count)
        has_box = project_recall(&op->places, watch->project, &record);

    report_findings(op, has_box ? &record : NULL, watch, by_number);
}

int hostruns_report_before_run(const struct op_context *op, const char *project,
                               struct hostruns *watch, struct error *err)
{
    if (!project)
        return 0;

    int has_unreported = hostruns_open(&op->places, project, NULL, watch, err);
    if (has_unreported < 0)
        return -1;
    if (has_unreported)
        check_throwaway_box(op, watch, true);

    hostruns_record_baseline(watch);
    return 0;
}

void hostruns_report_after_run(const struct op_context *op, struct hostruns *watch)
{
    bool has_baseline = watch->header.seconds != 0;
    if (!has_baseline)
        return;

    check_throwaway_box(op, watch, false);
    hostruns_acknowledge(watch, false);
}

/* A box that holds its lock but has no socket is starting or ending, and connecting waits until
 * that is over. An ending box must finish before the check: git's guard may yet disarm a file. */
static void wait_if_ending(const struct places *places, const char *id)
{
    struct run_holder holder;
    if (!run_lock_is_held(places, id, &holder) || *holder.socket_path)
        return;

    autoclient struct client client = CLIENT_NONE;
    struct error ignored;
    client_connect(places, id, &client, &ignored);
}

void hostruns_report_box(const struct op_context *op, const struct record *record,
                         enum hostruns_moment moment)
{
    wait_if_ending(&op->places, record->id);
    if (moment == HOSTRUNS_BEFORE_JOB && lookup_is_running(&op->places, record))
        return;

    op_pass_on_news(op, record->id);
    if (!record->path)
        return;

    autohostruns struct hostruns watch = HOSTRUNS_NONE;
    size_t folders_max = moment == HOSTRUNS_AFTER_JOB ? QUICK_FOLDERS_MAX : SIZE_MAX;
    if (!hostruns_resume(&op->places, record->path, record->id, folders_max, &watch))
        return;

    /* No box can start after this test, because a start needs the lock that `watch` now holds. */
    bool is_running = lookup_is_running(&op->places, record);
    hostruns_check(&watch, is_running);

    /* A preliminary report names each finding only once, and does not move the baseline. */
    bool is_preliminary = moment == HOSTRUNS_AFTER_JOB && is_running;
    if (is_preliminary)
        hostruns_drop_already_mentioned(&watch);

    report_findings(op, record, &watch, moment == HOSTRUNS_BEFORE_AGENT);
    if (!is_preliminary)
        hostruns_acknowledge(&watch, is_running);
}
