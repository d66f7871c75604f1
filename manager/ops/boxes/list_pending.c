#include "ops/boxes/list_pending.h"

#include "base/io.h"
#include "base/text.h"
#include "project/hostruns/hostruns.h"
#include "project/hostruns/import.h"
#include "project/hostruns/projects.h"

enum {
    CHECKS_BUDGET_MS = 1000,
    LOCK_TIMEOUT_MS = 200,
    PATHS_MAX = 25,
};

/* Counts what was pending at the last check, and adds the first few paths. */
static size_t read_pending(const struct places *places, const char *project, struct strv *paths)
{
    autoclose int dir = hostruns_state_open(places, project, false);
    autoledgersummary struct ledger_summary summary = {0};
    hostruns_ledger_summarize(dir, &summary);
    if (summary.pending_count == 0)
        return 0;

    autoledger struct hostruns_ledger ledger = {0};
    hostruns_ledger_load(dir, &ledger);
    for (size_t i = 0; i < ledger.suspects.count && paths->count < PATHS_MAX; i++) {
        const struct entry *suspect = &ledger.suspects.entries[i];
        if (!(suspect->flags & SUSPECT_REVERTED))
            strv_add(paths, *suspect->path ? suspect->path : ".");
    }
    return summary.pending_count;
}

static void check_project(const struct op_context *op, const char *project, const char *box_id)
{
    struct hostruns_target target = {.places = &op->places, .project = project, .box_id = box_id};
    autohostruns struct hostruns watch = HOSTRUNS_NONE;
    struct error ignored;
    if (hostruns_open(&target, LOCK_TIMEOUT_MS, &watch, &ignored) <= 0)
        return;

    hostruns_check(&watch);
    hostruns_unlock(&watch);
}

static bool has_box(const struct overview *overview, const char *project)
{
    for (size_t i = 0; i < overview->count; i++) {
        if (text_is(overview->boxes[i].path, project))
            return true;
    }
    return false;
}

static void report_without_box(const struct op_context *op, const char *project)
{
    autostrv struct strv paths = {0};
    size_t count = read_pending(&op->places, project, &paths);
    if (paths.count == 0)
        return;

    op_notice(op,
              "%s has no box, but %zu changed file%s that the host runs (%s%s); "
              "`box accept --dry-run` there shows more",
              project, count, count == 1 ? "" : "s", paths.items[0], count == 1 ? "" : ", ...");
}

void list_add_pending(const struct op_context *op, bool checks, struct overview *overview)
{
    const struct places *places = &op->places;
    int64_t deadline = io_clock_ms() + CHECKS_BUDGET_MS;
    autostrv struct strv projects = {0};
    hostruns_projects_list(places, &projects);

    for (size_t i = 0; i < overview->count; i++) {
        struct box_summary *box = &overview->boxes[i];
        if (checks && !box->problem && io_clock_ms() < deadline) {
            if (strv_has(&projects, box->path) ||
                hostruns_import_is_due(places, box->path, box->id))
                check_project(op, box->path, box->id);
        }
        box->pending_count = read_pending(places, box->path, &box->pending_paths);
    }

    strv_each (project, &projects) {
        if (has_box(overview, project))
            continue;
        if (checks && io_clock_ms() < deadline)
            check_project(op, project, NULL);
        report_without_box(op, project);
    }
}
