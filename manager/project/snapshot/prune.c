#include "project/snapshot/prune.h"

#include "base/files.h"
#include "base/text.h"
#include "project/snapshot/snapshot_parts.h"

#include <unistd.h>

enum {
    DAY_SECONDS = 24 * 3600,
    READERS_WAIT_MS = 3000,
    /* Reclaiming reads the lists of all snapshots, so it waits until there is this much to do. */
    STONES_DUE = 10,
    SMALL_PACKS_DUE = 64,
};

size_t prune_undo_point(const struct snapshots *all)
{
    for (size_t i = all->count; i--;)
        if (snapshot_is_point(&all->items[i]))
            return i;
    return all->count;
}

static int64_t local_day(int64_t seconds)
{
    time_t moment = (time_t)seconds;
    struct tm parts;
    return localtime_r(&moment, &parts) ? (int64_t)parts.tm_year * 366 + parts.tm_yday : 0;
}

/* Each kind is counted apart, so that restores and small runs push out no start. Nor do starts
 * that find nothing changed push out the last different states. */
static void choose_old(const struct snapshots *all, enum snapshot_kind kind, bool *goes)
{
    const struct snapshot *later = NULL;
    for (size_t i = all->count, newer = 0, states = 0; i--;) {
        const struct snapshot *snapshot = &all->items[i];
        if (snapshot->kind != kind)
            continue;
        bool is_other = !later || !digest_is(&snapshot->index, &later->index);
        goes[i] = newer++ >= PRUNE_KEEP_NEWEST && (!is_other || states >= PRUNE_KEEP_NEWEST);
        states += is_other;
        later = snapshot;
    }
}

static void spare_first_of_day(const struct snapshots *all, enum snapshot_kind kind, int64_t now,
                               bool *goes)
{
    int64_t last_day = INT64_MIN;
    for (size_t i = 0; i < all->count; i++) {
        const struct snapshot *snapshot = &all->items[i];
        if (snapshot->kind != kind)
            continue;
        int64_t day = local_day(snapshot->time);
        if (day != last_day && now - snapshot->time < (int64_t)PRUNE_KEEP_DAYS * DAY_SECONDS)
            goes[i] = false;
        last_day = day;
    }
}

/* The point of `box undo` is manual or the newest start, so it stays. */
void prune_choose_by_rule(const struct snapshots *all, int64_t now, bool *goes)
{
    choose_old(all, SNAPSHOT_START, goes);
    choose_old(all, SNAPSHOT_RESTORE, goes);
    choose_old(all, SNAPSHOT_HOST_FILES, goes);
    choose_old(all, SNAPSHOT_AGENT, goes);
    spare_first_of_day(all, SNAPSHOT_START, now, goes);
    spare_first_of_day(all, SNAPSHOT_RESTORE, now, goes);
}

static int remove_records(struct store *store, const struct snapshots *all, const bool *goes,
                          struct error *err)
{
    for (size_t i = 0; i < all->count; i++)
        if (goes[i] && snapshot_remove(store, all->items[i].id, err) < 0)
            return -1;
    return 0;
}

static void clear_stones(struct store *store)
{
    autostrv struct strv names = {0};
    dir_list(store->folders[FOLDER_RECORDS], STORE_NAMES_MAX, &names);
    const char *earlier = NULL;
    strv_each (name, &names) {
        if (!text_ends(name, STONE_SUFFIX))
            continue;
        if (earlier)
            unlinkat(store->folders[FOLDER_RECORDS], earlier, 0);
        earlier = name;
    }
}

/* A snapshot that cannot be read might use anything, so it stops all reclaiming. */
static int mark_kept(struct store *store, const struct snapshots *all, const bool *goes,
                     struct error *err)
{
    for (size_t i = 0; i < all->count; i++) {
        if (goes[i])
            continue;
        if (all->items[i].problem)
            return fail(err, "%s", all->items[i].problem);
        if (snapshot_mark(store, &all->items[i], err) < 0)
            return -1;
    }
    return 0;
}

static int reclaim(struct store *store, const struct snapshots *all, const bool *goes,
                   bool is_thorough, struct progress *progress, struct error *err)
{
    /* No power cut may bring a record back whose contents are gone. */
    if (fsync(store->folders[FOLDER_RECORDS]) < 0)
        return store_fail_write(store, err);
    if (store_commit(store, err) < 0 || store_load(store, err) < 0)
        return -1;
    int swept =
        mark_kept(store, all, goes, err) < 0 ? -1 : store_sweep(store, is_thorough, progress, err);
    items_forget(store);
    if (swept == 0)
        clear_stones(store);
    return swept;
}

static bool is_reclaiming_due(struct store *store)
{
    autoids struct snapshot_ids ids = {0};
    struct error unused;
    size_t small = 0;
    for (size_t i = 0; i < store->pack_count; i++)
        small += store->packs[i].size < STORE_PACK_SMALL;
    return small >= SMALL_PACKS_DUE ||
           (snapshot_ids_find(store, &ids, &unused) == 0 && ids.stones > STONES_DUE);
}

void snapshot_prune(struct store *store, struct progress *progress)
{
    autosnapshots struct snapshots all = {0};
    struct error unused;
    autoclose int lock = store_exclude_readers(store, 0, &unused);
    if (lock < 0 || snapshot_list(store, &all, &unused) < 0)
        return;
    autofree bool *goes = xalloc(all.count + 1);
    prune_choose_by_rule(&all, time(NULL), goes);
    if (remove_records(store, &all, goes, &unused) == 0 && is_reclaiming_due(store))
        reclaim(store, &all, goes, false, progress, &unused);
}

int prune_remove(struct store *store, const struct snapshots *all, const bool *goes,
                 struct progress *progress, struct error *problem, struct error *err)
{
    autoclose int lock = store_exclude_readers(store, READERS_WAIT_MS, err);
    if (lock < 0 || remove_records(store, all, goes, err) < 0)
        return -1;
    if (reclaim(store, all, goes, true, progress, problem) == 0)
        problem->text[0] = '\0';
    return 0;
}

uint64_t prune_measure(const struct store *store)
{
    struct tree_usage usage = {0};
    for (int i = 0; i < FOLDER_COUNT; i++)
        tree_measure(store->dir, store_folder_names[i], INT64_MAX, &usage);
    return usage.bytes;
}
