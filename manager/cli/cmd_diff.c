/* box diff and box snapshot diff: what changed since a snapshot, or between two. */
#include "cli/diff.h"

#include "cli/changes.h"
#include "cli/earlier.h"
#include "cli/workspace.h"
#include "project/hostruns/marks.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct comparison {
    struct workspace workspace;
    struct snapshot from, to; /* `to` has the id 0 for the project as it is */
    struct catalog before, after;
    struct strv only;
    struct changes changes;
    struct hostruns_marks marks;
    const struct diff_filter *filter; /* or NULL */
};

static void comparison_free(struct comparison *comparison)
{
    hostruns_marks_free(&comparison->marks);
    changes_free(&comparison->changes);
    strv_free(&comparison->only);
    catalog_free(&comparison->before);
    catalog_free(&comparison->after);
    snapshot_free(&comparison->from);
    snapshot_free(&comparison->to);
    workspace_close(&comparison->workspace);
}

/* A larger file has changed for sure, and a box can make a sparse terabyte in no time. */
static uint64_t size_worth_reading(const struct catalog *before)
{
    uint64_t size = PATCH_FILE_MAX;
    for (size_t i = 0; i < before->count; i++)
        size = MAX(size, before->entries[i].size);
    return size;
}

/* In the snapshot's own scope, whatever the settings have become. */
static int scan_project(struct cli *cli, struct comparison *comparison, bool is_latest)
{
    const struct workspace *workspace = &comparison->workspace;
    struct scan_request request = {.project = workspace->project,
                                   .scope = &comparison->from.scope,
                                   .known = is_latest ? &comparison->before : NULL,
                                   .file_max = size_worth_reading(&comparison->before),
                                   .is_live = workspace->is_live,
                                   .progress = progress_begin()};
    int result = snapshot_scan(workspace->store, &request, &comparison->after, &cli->err);
    progress_end();
    return result;
}

static int load_sides(struct cli *cli, const char *from, const char *to,
                      struct comparison *comparison)
{
    struct store *store = comparison->workspace.store;
    if (snapshot_find(store, from, &comparison->from, &cli->err) < 0 ||
        (to && snapshot_find(store, to, &comparison->to, &cli->err) < 0) ||
        snapshot_load(store, &comparison->from, &comparison->before, &cli->err) < 0)
        return -1;
    return to ? snapshot_load(store, &comparison->to, &comparison->after, &cli->err)
              : scan_project(cli, comparison, !from);
}

/* For a path that the catalog lacks. Such a folder lists nothing, so it would come right before. */
static bool is_below_unread(const struct catalog *catalog, const char *path)
{
    size_t low = 0;
    for (size_t high = catalog->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (catalog_compare(catalog->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *earlier = low ? &catalog->entries[low - 1] : NULL;
    return earlier && S_ISDIR(earlier->mode) && (earlier->flags & ENTRY_UNREAD) &&
           changes_path_within(path, earlier->path);
}

/* Whether the side that lacks an entry would have listed it: a folder may have been unreadable, and
 * two snapshots may differ in scope. */
static bool is_comparable(const struct comparison *comparison, const struct change *change)
{
    if (change->before && change->after)
        return true;
    const struct entry *entry = change->before ? change->before : change->after;
    const struct snapshot *lacking = change->before ? &comparison->to : &comparison->from;
    if (is_below_unread(change->before ? &comparison->after : &comparison->before, change->path))
        return false;
    return !comparison->to.id || scope_covers(&lacking->scope, change->path, S_ISDIR(entry->mode));
}

static void find_changes(struct comparison *comparison)
{
    struct changes *changes = &comparison->changes;
    const struct diff_filter *filter = comparison->filter;
    size_t kept = 0;
    changes_find(&comparison->before, &comparison->after, &comparison->only, changes);
    for (const struct change *at = changes->items; at < changes->items + changes->count; at++)
        if (at->traits != CHANGE_MTIME && is_comparable(comparison, at) &&
            (!filter || filter->shows(at->path, filter->data)))
            changes->items[kept++] = *at;
    changes->count = kept;
}

static char *span_text(const cJSON *head)
{
    autofree char *from = summary_point_text(json_get(head, "from"));
    if (cJSON_IsNull(json_get(head, "to")))
        return xformat("since %s", from);
    autofree char *to = summary_point_text(json_get(head, "to"));
    return xformat("from %s to %s", from, to);
}

static void print_as_json(const struct cli *cli, const struct change_list *list, cJSON *head)
{
    autosummary struct summary summary = {0};
    if (!cli->flags[FLAG_BRIEF]) {
        print_changes_json(list, head);
        return;
    }
    summary_make(list->changes, list->reasons, list->opened, &summary);
    summary_to_json(&summary, head);
    print_json(head);
}

static void print(const struct cli *cli, const struct comparison *comparison)
{
    const char *project = comparison->workspace.project;
    bool is_json = cli->flags[FLAG_JSON], has_color = cli->flags[FLAG_COLOR];
    struct patch_source source = {
        .store = comparison->workspace.store,
        .changes = &comparison->changes,
        .reasons = comparison->marks.reasons,
        .named = &comparison->only,
        .ends_now = !comparison->to.id,
        .for_people = !is_json && (has_color || comparison->filter || isatty(STDOUT_FILENO))};
    struct change_list list = {source.changes, source.reasons, source.named, .has_color = has_color,
                               .patch = cli->flags[FLAG_PATCH] ? &source : NULL};
    autojson cJSON *head = cJSON_CreateObject();
    json_set_bytes(head, "project", project, strlen(project));
    json_set(head, "from", snapshot_to_json(&comparison->from));
    json_set(head, "to", source.ends_now ? cJSON_CreateNull() : snapshot_to_json(&comparison->to));
    if (is_json) {
        print_as_json(cli, &list, head);
        return;
    }
    autofree char *span = span_text(head);
    say("%schanges %s%s", comparison->changes.count ? "" : "no ", span,
        comparison->changes.count ? ":" : "");
    if (list.patch)
        print_patch(&list);
    else
        print_changes(&list);
}

/* Only for a person, since it reads more snapshots. */
static void say_earlier(const struct cli *cli, const struct comparison *comparison)
{
    if (!isatty(STDERR_FILENO) || cli->flags[FLAG_JSON] ||
        comparison->from.kind != SNAPSHOT_START || earlier_has_work(&comparison->changes))
        return;
    autofree char *advice = earlier_advice(cli, comparison->workspace.store, &comparison->from,
                                           &comparison->before, &comparison->only);
    fflush(stdout);
    if (advice)
        say("%s", advice);
}

/* `from` and `to` are as for snapshot_find, but without `to` the project is read. */
static int compare(struct cli *cli, const char *from, const char *to, char *const *paths,
                   const struct diff_filter *filter)
{
    CLEANUP(comparison_free) struct comparison comparison = {.filter = filter};
    struct workspace *workspace = &comparison.workspace;
    if (cli->flags[FLAG_BRIEF] && (!cli->flags[FLAG_JSON] || cli->flags[FLAG_PATCH]))
        return misuse(cli, "--brief goes with --json, and not with --patch");
    int status = workspace_open(cli, STORE_READ, workspace);
    if (status < 0 ||
        (status = workspace_resolve_paths(&cli->op, workspace, paths ? &cli->words : NULL,
                                          &comparison.only, &cli->err)) < 0)
        return status;
    if (load_sides(cli, from, to, &comparison) < 0 ||
        check_named_paths(&comparison.only, &comparison.from, &comparison.before, &comparison.after,
                          &cli->err) < 0)
        return FAILED;
    find_changes(&comparison);
    if (hostruns_marks_make(&cli->op.places, workspace->store, &comparison.before,
                            &comparison.after, &comparison.changes, &comparison.marks,
                            &cli->err) < 0)
        return FAILED;
    print(cli, &comparison);
    if (!from && paths)
        say_earlier(cli, &comparison);
    return 0;
}

int cmd_diff(struct cli *cli)
{
    return compare(cli, NULL, NULL, strv_argv(&cli->words), NULL);
}

int diff_since(struct cli *cli, const char *from, const struct diff_filter *filter)
{
    return compare(cli, from, NULL, NULL, filter);
}

int cmd_snapshot_diff(struct cli *cli)
{
    char *const *ids = strv_argv(&cli->words) + 1;
    if (cli->words.count > 3)
        return misuse(cli, "`box snapshot diff` takes two snapshots at most; "
                           "`box diff PATH...` takes paths");
    return compare(cli, ids[0], ids[0] ? ids[1] : NULL, NULL, NULL);
}
