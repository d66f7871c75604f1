#include "project/hostruns/revert.h"

#include "base/path.h"
#include "project/hostruns/status.h"
#include "project/snapshot/prune.h"

#include <errno.h>

/* The snapshot of earlier versions that is being put together. */
struct earlier_versions {
    struct scope scope;     /* has each path as a root */
    struct catalog catalog; /* lacks the files that are new, so a restore deletes them */
};

static void earlier_versions_free(struct earlier_versions *versions)
{
    scope_free(&versions->scope);
    catalog_free(&versions->catalog);
}

/* Returns true if an entry of a snapshot is the same version of a file as one of the baseline. */
static bool is_same_version(const struct entry *in_snapshot, const struct entry *in_baseline)
{
    if (in_snapshot->mode != in_baseline->mode || (in_snapshot->flags & ENTRY_UNREAD))
        return false;
    if (digest_equal(&in_snapshot->digest, &in_baseline->digest))
        return true;
    if (in_baseline->size <= HOSTRUNS_READ_MAX)
        return false;

    /* The baseline has no real digest for a large file, so compare the status. */
    struct entry without_flags = *in_snapshot;
    without_flags.flags = 0;
    return hostruns_entry_is_unchanged(&without_flags, in_baseline);
}

/* A restore never deletes one, since snapshots do not cover special files. But it may have replaced
 * a file that the ledger does not list, such as .gitattributes, and that a snapshot holds. */
static bool is_new_special_file(const struct hostruns_finding *finding)
{
    return !finding->before && finding->now && hostruns_entry_is_special(finding->now);
}

/* Returns true if restoring a finding's path from this snapshot would revert it. */
static bool snapshot_reverts(const struct snapshot *snapshot, const struct catalog *catalog,
                             const struct hostruns_finding *finding)
{
    if (finding->kind == FINDING_UNSEARCHABLE)
        return false;
    if (!scope_covers(&snapshot->scope, finding->path, false))
        return false;

    const struct entry *in_snapshot = catalog_find(catalog, finding->path);
    if (is_new_special_file(finding))
        return in_snapshot && !S_ISDIR(in_snapshot->mode) && !(in_snapshot->flags & ENTRY_UNREAD);
    if (finding->kind == FINDING_NEW)
        return !in_snapshot || S_ISDIR(in_snapshot->mode);
    if (finding->before)
        return in_snapshot && is_same_version(in_snapshot, finding->before);

    /* The baseline does not know what the file was. Trust the snapshot, unless that has the current
     * contents, and so was taken after the change. */
    if (!in_snapshot)
        return true;

    return !digest_equal(&in_snapshot->digest, &finding->now->digest);
}

/* Sets REVERT_UNDO for each finding that the undo point reverts. If that is about to move, it sets
 * REVERT_POINT instead, and only where the ledger has no earlier version to save. */
static void plan_undo(struct store *store, const struct hostruns_findings *findings,
                      struct revert_plan *plan)
{
    struct error ignored;
    autosnapshot struct snapshot point = {0};
    if (snapshot_find(store, NULL, &point, &ignored) < 0)
        return;

    autocatalog struct catalog catalog = {0};
    if (snapshot_load(store, &point, &catalog, &ignored) < 0)
        return;

    plan->point = point.id;
    for (size_t i = 0; i < findings->count; i++) {
        if (!snapshot_reverts(&point, &catalog, &findings->items[i]))
            continue;

        if (!plan->by_number)
            plan->ways[i] = REVERT_UNDO;
        else if (is_new_special_file(&findings->items[i]))
            plan->ways[i] = REVERT_POINT;
    }
}

/* Adds what was at a finding's path. Returns 1, 0 if that is unknown or cannot be saved, or -1. */
static int add_earlier_version(struct store *store, const struct hostruns *hostruns,
                               const struct hostruns_finding *finding,
                               struct earlier_versions *versions, struct error *err)
{
    if (finding->kind == FINDING_NEW && !is_new_special_file(finding)) {
        strv_add(&versions->scope.roots, finding->path);
        return 1;
    }
    if (!finding->before)
        return 0;

    /* If a file or a symlink has replaced one of its parents, that is in the snapshot already. */
    if (finding->kind == FINDING_DELETED && path_within_any(finding->path, &versions->scope.roots))
        return 0;

    struct entry entry = *finding->before;
    autobuf struct buf contents = {0};
    if (!hostruns_copies_read(&hostruns->copies, &entry.digest, HOSTRUNS_READ_MAX, &contents))
        return 0;
    if (store_put(store, buf_text(&contents), contents.len, &entry.digest, err) < 0)
        return -1;

    strv_add(&versions->scope.roots, finding->path);
    catalog_add(&versions->catalog, &entry);
    return 1;
}

static int save_earlier_versions(struct store *store, struct earlier_versions *versions,
                                 uint64_t *id, struct error *err)
{
    catalog_sort(&versions->catalog);

    autosnapshot struct snapshot saved = {0};
    if (snapshot_save(store, SNAPSHOT_HOST_FILES, NULL, &versions->scope, &versions->catalog,
                      &saved, err) < 0)
        return -1;

    snapshot_prune(store, NULL);
    *id = saved.id;
    return 0;
}

/* Saves a snapshot for the findings that `box undo` cannot revert, and marks them REVERT_SAVED. */
static int plan_saved(struct store *store, const struct hostruns *hostruns,
                      const struct hostruns_findings *findings, struct revert_plan *plan,
                      struct error *err)
{
    CLEANUP(earlier_versions_free) struct earlier_versions versions = {0};
    autofree bool *needs_snapshot = xalloc(findings->count * sizeof(bool));
    bool any_needs_snapshot = false;

    for (size_t i = 0; i < findings->count; i++) {
        bool can_undo = plan->ways[i] == REVERT_UNDO;
        if (can_undo && !plan->saves_all)
            continue;

        int added = add_earlier_version(store, hostruns, &findings->items[i], &versions, err);
        if (added < 0)
            return -1;
        if (added && !can_undo) {
            needs_snapshot[i] = true;
            any_needs_snapshot = true;
        }
    }

    plan->saved = 0;
    if (!any_needs_snapshot)
        return 0;
    if (save_earlier_versions(store, &versions, &plan->saved, err) < 0)
        return -1;

    for (size_t i = 0; i < findings->count; i++) {
        if (needs_snapshot[i])
            plan->ways[i] = REVERT_SAVED;
    }
    return 0;
}

int hostruns_plan_revert(const struct places *places, const struct record *record,
                         const struct hostruns *hostruns, const struct hostruns_findings *findings,
                         struct revert_plan *plan, struct error *err)
{
    /* Each starts as REVERT_NONE. */
    plan->ways = xalloc(findings->count * sizeof(*plan->ways));

    autostore struct store *store = store_open(places, hostruns->project, record, STORE_WRITE, err);
    if (!store)
        return -1;

    plan_undo(store, findings, plan);
    return plan_saved(store, hostruns, findings, plan, err);
}

static bool covers_all(const struct snapshot *snapshot, const struct strv *paths)
{
    strv_each (path, paths) {
        if (!scope_covers(&snapshot->scope, path, false))
            return false;
    }
    return true;
}

/* Replaces `snapshot` with the latest one from plan_saved that covers all paths, if any does. */
static bool find_saved_versions(struct store *store, const struct strv *paths,
                                struct snapshot *snapshot)
{
    struct error ignored;
    autosnapshots struct snapshots all = {0};
    if (snapshot_list(store, &all, &ignored) < 0)
        return false;

    for (size_t i = all.count; i > 0; i--) {
        struct snapshot *candidate = &all.items[i - 1];
        if (candidate->problem || candidate->kind != SNAPSHOT_HOST_FILES)
            continue;
        if (!covers_all(candidate, paths))
            continue;

        snapshot_free(snapshot);
        *snapshot = *candidate;
        *candidate = (struct snapshot){0};
        return true;
    }
    return false;
}

int hostruns_find_undo_point(struct store *store, const struct strv *paths,
                             struct snapshot *snapshot, struct error *err)
{
    int result = snapshot_find(store, NULL, snapshot, err);
    if (paths->count == 0)
        return result;

    if (result == 0 && covers_all(snapshot, paths))
        return 0;
    if (result < 0 && err->code != ENOENT)
        return -1;

    if (find_saved_versions(store, paths, snapshot))
        return 0;
    return result;
}
