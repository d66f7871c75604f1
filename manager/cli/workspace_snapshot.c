/* Taking a snapshot for a person: on request, and before an agent or a job starts. */
#include "cli/workspace.h"

#include "base/path.h"
#include "base/text.h"
#include "project/git/survey.h"
#include "project/snapshot/prune.h"

#include <inttypes.h>

enum {
    UNREAD_NAMED_MAX = 3
};

static void say_unread(const struct catalog *catalog)
{
    autobuf struct buf names = {0};
    size_t count = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *entry = &catalog->entries[i];
        if ((entry->flags & ENTRY_UNREAD) && count++ < UNREAD_NAMED_MAX)
            buf_printf(&names, "%s%.200s", names.len ? ", " : "", *entry->path ? entry->path : ".");
    }
    if (count > UNREAD_NAMED_MAX)
        buf_printf(&names, " and %zu more", count - UNREAD_NAMED_MAX);
    if (count)
        say("the snapshot lacks what cannot be read: %s; make that readable, or leave it out with "
            "snapshot_exclude",
            buf_text(&names));
}

static void say_missing_roots(const struct scope *scope, const struct catalog *catalog)
{
    strv_each (root, &scope->roots)
        if (*root && !catalog_find(catalog, root))
            say("snapshot_paths: %s does not exist, or lies behind a link", root);
}

/* The repository of a linked worktree holds the work of others too, which undo must not touch. */
static void say_if_git_lies_outside(const char *project, const struct scope *scope)
{
    autofree char *file = path_join(project, ".git");
    autofree char *repository = git_read_pointer(file, "gitdir: ", NULL);
    if (repository && !path_within(repository, project) && !scope_covers(scope, repository, true))
        say("snapshots cover this worktree's files, and not its repository in %s; snapshot_paths "
            "can add that",
            repository);
}

static int take(struct cli *cli, struct workspace *workspace, enum snapshot_kind kind,
                const char *name, struct snapshot *snapshot)
{
    autoscope struct scope scope = {0};
    autocatalog struct catalog catalog = {0};
    autostrv struct strv marked = {0};
    if (scope_from_policy(&workspace->policy, &cli->op.places, workspace->project, &scope,
                          &cli->err) < 0)
        return -1;
    struct scan_request request = {
        .project = workspace->project,
        .scope = &scope,
        .store = workspace->store,
        .budget = policy_number(&workspace->policy, OPT_SNAPSHOT_MB) << 20,
        .is_live = workspace->is_live,
        .may_unlock = !workspace->is_live,
        .progress = progress_begin(),
        .marked = &marked,
    };
    int result = snapshot_scan(workspace->store, &request, &catalog, &cli->err);
    scope_skip(&scope, &marked);
    if (result == 0)
        result = snapshot_save(workspace->store, kind, name, &scope, &catalog, snapshot, &cli->err);
    progress_end();
    if (result < 0)
        return -1;
    say_unread(&catalog);
    say_missing_roots(&scope, &catalog);
    if (snapshot->id == 1)
        say_if_git_lies_outside(workspace->project, &scope);
    return 0;
}

int workspace_snapshot(struct cli *cli, struct workspace *workspace, enum snapshot_kind kind,
                       const char *name, struct snapshot *snapshot)
{
    autosnapshot struct snapshot own = {0};
    if (take(cli, workspace, kind, name, snapshot ? snapshot : &own) < 0)
        return -1;
    snapshot_prune(workspace->store, progress_begin());
    progress_end();
    return 0;
}

static int snapshot_start(struct cli *cli, const char *project, const struct running_box *box,
                          bool is_idle)
{
    autoworkspace struct workspace workspace = {0};
    autosnapshot struct snapshot earlier = {0};
    struct error unused;
    if (workspace_open_at(cli, project, STORE_WRITE, &workspace) < 0)
        return -1;
    workspace.is_live = !is_idle;
    if (box->agent_running)
        snapshot_find(workspace.store, NULL, &earlier, &unused);
    if (workspace_snapshot(cli, &workspace, SNAPSHOT_START, NULL, NULL) < 0)
        return -1;
    if (earlier.id)
        say("`box diff` and `box undo` now start here; `box snapshot diff %" PRIu64
            "` also shows the running agent's earlier work",
            earlier.id);
    return 0;
}

int workspace_before_job(struct cli *cli, const struct record *record,
                         const struct running_box *box, bool is_idle)
{
    if (snapshot_start(cli, record->path, box, is_idle) == 0)
        return 0;
    return fail_hint(&cli->err, "nothing was started, and --no-snapshot starts without undo");
}

int workspace_refuse_restore(struct cli *cli)
{
    if (!policy_is_on(&cli->op.policy, OPT_RESTORE))
        return 0;
    return misuse(cli, "--restore goes with `box run`; in a project's box, `box undo` takes "
                       "changes back");
}
