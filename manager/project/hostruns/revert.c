#include "project/hostruns/revert.h"

#include "base/path.h"
#include "project/hostruns/folder_index.h"
#include "project/snapshot/prune.h"

#include <errno.h>

/* The watch reads no large file, and knows it by its status alone. */
static bool has_same_status(struct entry held, const struct entry *was)
{
    held.flags = 0;
    return was->size > HOSTRUNS_READ_MAX && folder_index_vouches(&held, was);
}

static bool holds(const struct snapshot *point, const struct catalog *catalog,
                  const struct hostruns *watch, const struct hostruns_finding *finding)
{
    const struct entry *held = catalog_find(catalog, finding->path), *was = finding->before;
    const struct entry *now = catalog_find(&watch->look.files, finding->path);
    if (finding->kind == FINDING_CLOSED || !scope_covers(&point->scope, finding->path, false))
        return false;
    if (finding->kind == FINDING_NEW)
        return !held || S_ISDIR(held->mode);
    /* The watch does not know what it was. The snapshot does, unless it is of another time. */
    if (!was)
        return !held || (now && !digest_is(&held->digest, &now->digest));
    return held && held->mode == was->mode && !(held->flags & ENTRY_UNREAD) &&
           (digest_is(&held->digest, &was->digest) || has_same_status(*held, was));
}

static void use_point(struct store *store, const struct hostruns *watch, struct revert_plan *plan)
{
    autosnapshot struct snapshot point = {0};
    autocatalog struct catalog catalog = {0};
    struct error unused;
    if (snapshot_find(store, NULL, &point, &unused) < 0 ||
        snapshot_load(store, &point, &catalog, &unused) < 0)
        return;
    for (size_t i = 0; i < watch->findings.count; i++)
        if (holds(&point, &catalog, watch, &watch->findings.items[i]))
            plan->ways[i] = REVERT_UNDO;
}

/* Returns 1 if the finding is now in the scope and the catalog. */
static int add_earlier(struct store *store, const struct hostruns *watch,
                       const struct hostruns_finding *finding, struct scope *scope,
                       struct catalog *catalog, struct error *err)
{
    autobuf struct buf contents = {0};
    const struct entry *was = finding->before;
    if (was ? !hostruns_copies_recall(&watch->copies, &was->digest, HOSTRUNS_READ_MAX, &contents)
            : finding->kind != FINDING_NEW && finding->kind != FINDING_APPEARED)
        return 0;
    if (finding->kind == FINDING_DELETED && path_within_any(finding->path, &scope->roots))
        return 0;
    strv_add(&scope->roots, finding->path);
    if (!was)
        return 1;
    struct entry entry = *was;
    if (store_put(store, buf_text(&contents), contents.len, &entry.digest, err) < 0)
        return -1;
    catalog_add(catalog, &entry);
    return 1;
}

static int save_rest(struct store *store, const struct hostruns *watch, struct revert_plan *plan,
                     struct error *err)
{
    const struct hostruns_findings *findings = &watch->findings;
    autoscope struct scope scope = {0};
    autocatalog struct catalog catalog = {0};
    autosnapshot struct snapshot saved = {0};
    autofree bool *is_saved = xalloc(findings->count * sizeof(bool));
    bool is_needed = false;
    for (size_t i = 0; i < findings->count; i++) {
        bool lacks = plan->ways[i] != REVERT_UNDO;
        int added = lacks || plan->saves_all
                        ? add_earlier(store, watch, &findings->items[i], &scope, &catalog, err)
                        : 0;
        if (added < 0)
            return -1;
        is_saved[i] = added && lacks;
        is_needed |= is_saved[i];
    }
    catalog_sort(&catalog);
    if (is_needed &&
        snapshot_save(store, SNAPSHOT_HOST_FILES, NULL, &scope, &catalog, &saved, err) < 0)
        return -1;
    if (is_needed)
        snapshot_prune(store, NULL);
    plan->saved = saved.id;
    for (size_t i = 0; i < findings->count; i++)
        if (is_saved[i])
            plan->ways[i] = REVERT_SAVED;
    return 0;
}

int hostruns_plan_revert(const struct places *places, const struct record *record,
                         struct hostruns *watch, struct revert_plan *plan, struct error *err)
{
    plan->ways = xalloc(watch->findings.count * sizeof(*plan->ways));
    autostore struct store *store = store_open(places, watch->project, record, STORE_WRITE, err);
    if (!store)
        return -1;
    if (!plan->by_number)
        use_point(store, watch, plan);
    return save_rest(store, watch, plan, err);
}

static bool covers_all(const struct snapshot *snapshot, const struct strv *paths)
{
    strv_each (path, paths)
        if (!scope_covers(&snapshot->scope, path, false))
            return false;
    return true;
}

int hostruns_find_point(struct store *store, const struct strv *paths, struct snapshot *snapshot,
                        struct error *err)
{
    autosnapshots struct snapshots all = {0};
    struct error unused;
    int result = snapshot_find(store, NULL, snapshot, err);
    if (!paths->count || (result == 0 ? covers_all(snapshot, paths) : err->code != ENOENT) ||
        snapshot_list(store, &all, &unused) < 0)
        return result;
    for (size_t i = all.count; i-- > 0;) {
        struct snapshot *saved = &all.items[i];
        if (saved->problem || saved->kind != SNAPSHOT_HOST_FILES || !covers_all(saved, paths))
            continue;
        snapshot_free(snapshot);
        *snapshot = *saved;
        *saved = (struct snapshot){0};
        return 0;
    }
    return result;
}
