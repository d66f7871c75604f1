#include "cli/host_runs.h"

#include "base/path.h"
#include "base/text.h"
#include "project/hostruns/revert.h"
#include "registry/project.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NAMED_MAX = 25,
    QUICK_FOLDERS_MAX = 1000
};

struct report {
    const struct cli *cli;
    const char *project;
    const char *box; /* what picks the box, where the current folder does not */
    struct revert_plan plan;
};

/* As a command in the current folder has to name it. */
static char *operand(const struct report *report, const char *path)
{
    autofree char *whole = path_join(report->project, path);
    const char *here = *report->box ? report->project : report->cli->op.places.cwd;
    const char *rest = here ? path_below(whole, here) : NULL;
    autofree char *plain = rest && (!*rest || *rest == '-') ? xformat("./%s", rest) : NULL;
    return text_quote(plain ? plain : rest ? rest : whole);
}

static void say_commands(const struct report *report, enum revert_way way, const char *path)
{
    const char *box = report->box;
    uint64_t id = report->plan.saved;
    autofree char *word = operand(report, path), *whole = path_join(report->project, path);
    autofree char *file = *box ? text_quote(whole) : xstrdup(word);
    if (way == REVERT_UNDO)
        say("    see: box diff%s --patch %s    revert: box undo%s %s", box, word, box, word);
    else if (way == REVERT_NONE)
        say("    see: less %s    box has no earlier version", file);
    else
        say("    see: box snapshot diff%s --patch %" PRIu64
            "    revert: box snapshot restore%s %" PRIu64 " %s",
            box, id, box, id, word);
}

static void say_findings(const struct report *report, const struct hostruns_findings *findings)
{
    static const char *const states[] = {[FINDING_NEW] = "is new",
                                         [FINDING_APPEARED] = "is new",
                                         [FINDING_CHANGED] = "has changed",
                                         [FINDING_DELETED] = "is gone"};
    say("since a box started here, files that the host runs unasked have changed:");
    for (size_t i = 0; i < findings->count && i < NAMED_MAX; i++) {
        const struct hostruns_finding *finding = &findings->items[i];
        if (finding->kind == FINDING_CLOSED) {
            say("  %s/ cannot be searched, and may hide some",
                *finding->path ? finding->path : ".");
            continue;
        }
        say("  %s %s: %s", finding->path, states[finding->kind], finding->why);
        say_commands(report, report->plan.ways[i], finding->path);
    }
    if (findings->count <= NAMED_MAX)
        return;
    if (report->plan.saved)
        say("  and %zu more: `box snapshot diff%s %" PRIu64 "` lists them",
            findings->count - NAMED_MAX, report->box, report->plan.saved);
    else
        say("  and %zu more: `box diff%s` marks them", findings->count - NAMED_MAX, report->box);
}

/* `record` is NULL for a folder without a box. */
static void tell(struct cli *cli, const struct record *record, struct hostruns *watch,
                 bool by_number)
{
    const char *here = cli->op.places.cwd;
    struct error err;
    if (watch->look.found.is_cut)
        say("%s has too many files that the host runs, or too deep, to check them all",
            watch->project);
    if (!watch->findings.count)
        return;
    autofree char *found = here ? project_search(&cli->op.places, here) : NULL;
    bool is_here =
        found ? text_is(found, watch->project) : here && path_within(here, watch->project);
    autofree char *box = record && !is_here ? xformat(" -b %s", record->id) : xstrdup("");
    struct report report = {cli, watch->project, box, {.by_number = by_number}};
    report.plan.saves_all = watch->findings.count > NAMED_MAX;
    int result = hostruns_plan_revert(&cli->op.places, record, watch, &report.plan, &err);
    say_findings(&report, &watch->findings);
    if (result < 0)
        say("their earlier versions could not be saved: %s", err.text);
    free(report.plan.ways);
}

static void tell_of_run(struct cli *cli, struct hostruns *watch, bool by_number)
{
    autorecord struct record record = {0};
    hostruns_check(watch, false);
    bool has_box =
        watch->findings.count && project_recall(&cli->op.places, watch->project, &record);
    tell(cli, has_box ? &record : NULL, watch, by_number);
}

int host_runs_begin(struct cli *cli, const char *project, struct hostruns *watch)
{
    int untold = project ? hostruns_open(&cli->op.places, project, NULL, watch, &cli->err) : 0;
    if (untold < 0)
        return FAILED;
    if (untold)
        tell_of_run(cli, watch, true);
    if (project)
        hostruns_begin(watch);
    return 0;
}

void host_runs_end(struct cli *cli, struct hostruns *watch)
{
    if (!watch->header.seconds)
        return;
    tell_of_run(cli, watch, false);
    hostruns_settle(watch, false);
}

/* A box that is ending has its last word first: git's guard may yet disarm something. */
static bool goes_on(struct cli *cli, const char *id, bool waits)
{
    autoclient struct client client = CLIENT_NONE;
    struct run_holder holder;
    struct error unused;
    if (waits && run_lock_is_held(&cli->op.places, id, &holder) && !*holder.socket_path)
        client_connect(&cli->op.places, id, &client, &unused);
    return run_lock_is_held(&cli->op.places, id, &holder);
}

int host_runs_tell(struct cli *cli, const struct record *record, enum host_runs_moment moment,
                   int status)
{
    autohostruns struct hostruns watch = HOSTRUNS_NONE;
    if (goes_on(cli, record->id, true) && moment == BEFORE_JOB)
        return status;
    say_news(cli, record->id, 0);
    if (!record->path ||
        !hostruns_resume(&cli->op.places, record->path, record->id,
                         moment == AFTER_JOB ? QUICK_FOLDERS_MAX : SIZE_MAX, &watch))
        return status;
    /* Asked with the watch's lock held, which a box takes as it starts. */
    bool is_live = goes_on(cli, record->id, false);
    hostruns_check(&watch, is_live);
    bool in_passing = moment == AFTER_JOB && is_live;
    if (in_passing)
        hostruns_keep_unmentioned(&watch);
    tell(cli, record, &watch, moment == BEFORE_AGENT);
    if (!in_passing)
        hostruns_settle(&watch, is_live);
    return status;
}
