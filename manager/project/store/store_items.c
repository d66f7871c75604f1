/* The table of all contents in a store, read from its folders at the first need. */
#include "project/store/store_parts.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* The salt keeps a box from making files that all land in one place. */
static uint32_t *find_slot(const struct store *store, const struct digest *digest)
{
    uint64_t key;
    memcpy(&key, digest->bytes, sizeof(key));
    size_t mask = ((size_t)1 << store->slot_bits) - 1;
    for (size_t at = key * store->salt >> (64 - store->slot_bits);; at = (at + 1) & mask)
        if (!store->slots[at] || digest_is(&store->items[store->slots[at] - 1].digest, digest))
            return &store->slots[at];
}

struct item *items_find(const struct store *store, const struct digest *digest)
{
    uint32_t position = store->slots ? *find_slot(store, digest) : 0;
    return position ? &store->items[position - 1] : NULL;
}

void items_reserve(struct store *store, size_t more)
{
    if (store->item_count + more <= store->item_capacity)
        return;
    if (!store->salt && getrandom(&store->salt, sizeof(store->salt), GRND_NONBLOCK) < 0)
        store->salt = UINT64_C(0x9e3779b97f4a7c15);
    store->salt |= 1;
    for (store->slot_bits = 8; (size_t)1 << (store->slot_bits - 1) < store->item_count + more;)
        store->slot_bits++;
    store->item_capacity = (size_t)1 << (store->slot_bits - 1);
    store->items = xresize(store->items, store->item_capacity, sizeof(struct item));
    free(store->slots);
    store->slots = xalloc(sizeof(uint32_t) << store->slot_bits);
    for (size_t i = 0; i < store->item_count; i++)
        *find_slot(store, &store->items[i].digest) = (uint32_t)i + 1;
}

void items_set(struct store *store, const struct item *item)
{
    items_reserve(store, 1);
    uint32_t *slot = find_slot(store, &item->digest);
    if (!*slot)
        *slot = (uint32_t)++store->item_count;
    store->items[*slot - 1] = *item;
}

void items_forget(struct store *store)
{
    mem_free(&store->items);
    mem_free(&store->slots);
    mem_free(&store->packs);
    mem_free(&store->large_sizes);
    store->large_count = 0;
    store->item_count = store->item_capacity = store->pack_count = store->packs_placed = 0;
    store->is_loaded = false;
    fd_close(&store->draft.fd);
    buf_free(&store->draft.waiting);
    buf_free(&store->draft.index);
}

static int load_large(struct store *store)
{
    autostrv struct strv names = {0};
    if (dir_list(store->folders[FOLDER_LARGE], STORE_NAMES_MAX, &names) < 0)
        return -1;
    store->large_sizes =
        xresize(store->large_sizes, store->large_count + names.count + 1, sizeof(uint64_t));
    strv_each (name, &names) {
        struct item item = {0};
        struct stat info;
        if (!digest_parse(name, &item.digest) || items_find(store, &item.digest))
            continue;
        if (fstatat(store->folders[FOLDER_LARGE], name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            return -1;
        item.size = store->large_sizes[store->large_count++] = (uint64_t)info.st_size;
        items_set(store, &item);
    }
    return 0;
}

static int load_damaged(struct store *store)
{
    autostrv struct strv names = {0};
    if (dir_list(store->folders[FOLDER_DAMAGED], STORE_NAMES_MAX, &names) < 0)
        return -1;
    strv_each (name, &names) {
        struct digest digest;
        struct item *item = digest_parse(name, &digest) ? items_find(store, &digest) : NULL;
        if (item)
            item->is_damaged = true;
    }
    return 0;
}

static int load(struct store *store, struct error *err)
{
    if (packs_load(store) < 0 || load_large(store) < 0 || load_damaged(store) < 0)
        return store_fail_read(store, err);
    store->is_loaded = true;
    return 0;
}

int store_load(struct store *store, struct error *err)
{
    pthread_mutex_lock(&store->mutex);
    /* Nobody adds anything behind a writer's back. */
    int loaded = store->is_writer && store->is_loaded ? 0 : load(store, err);
    pthread_mutex_unlock(&store->mutex);
    return loaded;
}

int store_look_up(struct store *store, const struct digest *digest, struct item *item,
                  struct error *err)
{
    pthread_mutex_lock(&store->mutex);
    int loaded = store->is_loaded ? 0 : load(store, err);
    const struct item *found = items_find(store, digest);
    if (found)
        *item = *found;
    pthread_mutex_unlock(&store->mutex);
    return loaded < 0 ? -1 : found != NULL;
}

bool store_has(struct store *store, const struct digest *digest)
{
    struct item item;
    struct error unused;
    return store_look_up(store, digest, &item, &unused) > 0 && !item.is_damaged;
}

/* The note makes the next scan read the file again, whatever its status says. It is only a hint:
 * one that is lost or stale costs a second look. */
void store_set_damaged(struct store *store, const struct digest *digest, bool is_damaged)
{
    struct digest_text name = digest_print(digest);
    autoclose int note = -1;
    if (is_damaged)
        note = file_open(store->folders[FOLDER_DAMAGED], name.text, O_WRONLY | O_CREAT, 0600);
    else
        unlinkat(store->folders[FOLDER_DAMAGED], name.text, 0);
    pthread_mutex_lock(&store->mutex);
    struct item *item = items_find(store, digest);
    if (item)
        item->is_damaged = is_damaged;
    pthread_mutex_unlock(&store->mutex);
}
