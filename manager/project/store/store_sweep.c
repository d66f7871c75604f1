/* Giving back the room of contents that no snapshot uses. */
#include "project/store/store_parts.h"

#include "base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INDEX_COST = 40, /* so that unused empty contents count too */
};

void store_mark(struct store *store, const struct digest *digest)
{
    struct item *item = items_find(store, digest);
    if (item)
        item->is_used = true;
}

bool store_mark_listing(struct store *store, const struct digest *digest)
{
    struct item *item = items_find(store, digest);
    bool is_new = !item || !item->is_listing;
    if (item)
        item->is_used = item->is_listing = true;
    return is_new;
}

/* The used items of a pack, in its order. */
struct usage {
    struct pack pack;
    const struct item *items;
    size_t count;
    uint64_t bytes;
};

static int compare_places(const void *a, const void *b)
{
    const struct item *left = a, *right = b;
    if (left->pack != right->pack)
        return left->pack < right->pack ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* Fills in one usage for each pack, and returns the array that they point into. */
static struct item *survey(const struct store *store, struct usage *usages)
{
    struct item *used = xresize(NULL, store->item_count + 1, sizeof(struct item));
    size_t count = 0;
    for (size_t i = 0; i < store->item_count; i++)
        if (store->items[i].is_used && store->items[i].pack)
            used[count++] = store->items[i];
    qsort(used, count, sizeof(struct item), compare_places);
    for (size_t i = 0, at = 0; i < store->pack_count; i++) {
        usages[i] = (struct usage){.pack = store->packs[i], .items = used + at};
        for (; at < count && used[at].pack == usages[i].pack.number; at++) {
            usages[i].count++;
            usages[i].bytes += used[at].size;
        }
    }
    return used;
}

static bool is_wasteful(const struct usage *usage, bool is_thorough)
{
    uint64_t all = usage->pack.size + (uint64_t)usage->pack.count * INDEX_COST;
    uint64_t used = usage->bytes + usage->count * INDEX_COST;
    return is_thorough ? used < all : used < all - all / 4;
}

static int delete_unused_files(struct store *store, enum store_folder folder)
{
    autostrv struct strv names = {0};
    if (dir_list(store->folders[folder], STORE_NAMES_MAX, &names) < 0)
        return -1;
    strv_each (name, &names) {
        struct digest digest;
        if (!digest_parse(name, &digest))
            continue;
        const struct item *item = items_find(store, &digest);
        if (!(item && item->is_used) && unlinkat(store->folders[folder], name, 0) < 0)
            return -1;
    }
    return 0;
}

/* Damaged contents move as they are, so that nothing is lost by a passing read error. */
static int copy_used(struct store *store, const struct usage *usage)
{
    autoclose int fd = store_open_item(store, usage->items);
    autofree char *data = xresize(NULL, STORE_LARGE, 1);
    if (fd < 0)
        return -1;
    for (const struct item *item = usage->items; item < usage->items + usage->count; item++) {
        errno = EIO;
        if (pread(fd, data, item->size, item->offset) != (ssize_t)item->size ||
            pack_append(store, &item->digest, data, item->size) < 0)
            return -1;
    }
    return 0;
}

/* Deletes packs whose used contents have been copied. */
static int retire(struct store *store, struct strv *names, struct error *err)
{
    if (store_commit(store, err) < 0)
        return -1;
    strv_each (name, names)
        if (unlinkat(store->folders[FOLDER_PACKS], name, 0) < 0)
            return store_fail_write(store, err);
    strv_free(names);
    return 0;
}

static int repack(struct store *store, bool is_thorough, struct progress *progress,
                  struct error *err)
{
    size_t count = store->pack_count, small = 0;
    autofree struct usage *usages = xresize(NULL, count + 1, sizeof(struct usage));
    autofree struct item *used = survey(store, usages);
    autostrv struct strv copied = {0};
    /* Those that need no copying go first, which makes room for the rest. */
    for (const struct usage *usage = usages; usage < usages + count; usage++) {
        if (!usage->count)
            strv_add(&copied, pack_name(usage->pack.number).text);
        small += usage->count && usage->pack.size < STORE_PACK_SMALL;
    }
    if (retire(store, &copied, err) < 0)
        return -1;
    uint64_t files = 0, bytes = 0, retired = 0;
    for (const struct usage *usage = usages; usage < usages + count; usage++) {
        bool merges = small > 1 && usage->pack.size < STORE_PACK_SMALL;
        if (!usage->count || !(merges || is_wasteful(usage, is_thorough)))
            continue;
        if (copy_used(store, usage) < 0)
            return store_fail_write(store, err);
        strv_add(&copied, pack_name(usage->pack.number).text);
        progress_tell(progress, "packing", files += usage->count, bytes += usage->bytes, 0);
        if (bytes - retired < STORE_PACK_FULL / 2)
            continue;
        if (retire(store, &copied, err) < 0)
            return -1;
        retired = bytes;
    }
    return retire(store, &copied, err);
}

int store_sweep(struct store *store, bool is_thorough, struct progress *progress, struct error *err)
{
    if (delete_unused_files(store, FOLDER_LARGE) < 0 ||
        delete_unused_files(store, FOLDER_DAMAGED) < 0)
        return store_fail_write(store, err);
    return repack(store, is_thorough, progress, err);
}
