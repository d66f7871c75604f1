/* Adding contents to a store. A digest is always that of the bytes that were stored, however the
 * source changes meanwhile. Contents that are there already are checked, and replaced if bad. */
#include "project/store/store_parts.h"

#include "base/files.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <nettle/sha2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WRITE_BEHIND = 8 << 20
};

/* Bytes in memory, and then whatever a source gives. */
struct input {
    const char *head;
    size_t head_len;
    store_source *source;
    void *context;
};

/* Up to a limit, since a running box could make a file grow for ever. */
struct file_source {
    int fd;
    uint64_t left;
};

static ssize_t from_file(void *context, char *data, size_t len, struct error *err)
{
    struct file_source *file = context;
    if (!file->left)
        return 0;
    for (;;) {
        ssize_t got = read(file->fd, data, len < file->left ? len : (size_t)file->left);
        if (got >= 0) {
            file->left -= (uint64_t)got;
            return got;
        }
        if (errno != EINTR && (errno != EAGAIN || io_wait(file->fd, POLLIN, -1) < 0))
            return fail_errno(err, "cannot read it");
    }
}

/* 1 if the store has a good copy, 0 if not, or -1. */
static int has_sound(struct store *store, const struct digest *digest, struct error *err)
{
    struct item item;
    int found = store_look_up(store, digest, &item, err);
    if (found <= 0 || (item.is_draft && !item.is_damaged))
        return found;
    if (store_verify(store, digest, err) == 0)
        return 1;
    /* If its replacement is lost, the next look at it notes the damage again. */
    unlinkat(store->folders[FOLDER_DAMAGED], digest_print(digest).text, 0);
    return err->code == EBADMSG ? 0 : -1;
}

static bool is_drafted(const struct store *store, const struct digest *digest)
{
    const struct item *item = items_find(store, digest);
    return item && item->is_draft && !item->is_damaged;
}

static int put_small(struct store *store, const char *data, size_t len, struct digest *digest,
                     struct error *err)
{
    *digest = digest_of(data, len);
    int has = has_sound(store, digest, err);
    if (has)
        return has < 0 ? -1 : 0;
    pthread_mutex_lock(&store->mutex);
    int added = is_drafted(store, digest) ? 0 : pack_append(store, digest, data, len);
    pthread_mutex_unlock(&store->mutex);
    return added < 0 ? store_fail_write(store, err) : 0;
}

/* Reads to the end, sets the item's digest and size, and writes a copy unless that is NULL. */
static int pump(struct store *store, const struct input *input, struct sparse_file *copy,
                struct item *item, struct error *err)
{
    autofree char *block = xresize(NULL, STORE_BLOCK, 1);
    const char *data = input->head ? input->head : block;
    struct sha256_ctx hash;
    sha256_init(&hash);
    uint64_t started = 0;
    ssize_t len = (ssize_t)input->head_len;
    item->size = 0;
    do {
        sha256_update(&hash, (size_t)len, (const uint8_t *)data);
        item->size += (uint64_t)len;
        if (copy && sparse_write(copy, data, (size_t)len) < 0)
            return store_fail_write(store, err);
        for (; copy && item->size - started >= WRITE_BEHIND; started += WRITE_BEHIND)
            sync_file_range(copy->fd, (off_t)started, WRITE_BEHIND, SYNC_FILE_RANGE_WRITE);
        data = block;
        len = input->source ? input->source(input->context, block, STORE_BLOCK, err) : 0;
    } while (len > 0);
    sha256_digest(&hash, DIGEST_SIZE, item->digest.bytes);
    if (len == 0 && copy && ftruncate(copy->fd, (off_t)item->size) < 0)
        return store_fail_write(store, err);
    return (int)len;
}

static int hash_file(struct store *store, int fd, uint64_t limit, struct item *item,
                     struct error *err)
{
    struct file_source file = {fd, limit};
    return pump(store, &(struct input){.source = from_file, .context = &file}, NULL, item, err);
}

/* Fills a draft with a reflink of `original` if that works, and otherwise from the input. */
static int fill_draft(struct store *store, int draft, int original, const struct input *input,
                      struct item *item, struct error *err)
{
    if (original >= 0 && ioctl(draft, FICLONE, original) == 0)
        return hash_file(store, draft, UINT64_MAX, item, err);
    if (pump(store, input, &(struct sparse_file){.fd = draft}, item, err) < 0)
        return -1;
    sync_file_range(draft, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

static int keep_draft(struct store *store, const char *name, struct item *item, struct error *err)
{
    int drafts = store->folders[FOLDER_DRAFTS];
    int has = has_sound(store, &item->digest, err);
    if (has)
        return has < 0 ? -1 : 0;
    if (renameat(drafts, name, drafts, digest_print(&item->digest).text) < 0)
        return store_fail_write(store, err);
    item->is_draft = true;
    pthread_mutex_lock(&store->mutex);
    items_set(store, item);
    pthread_mutex_unlock(&store->mutex);
    return 0;
}

static int put_large(struct store *store, int original, const struct input *input,
                     struct digest *digest, uint64_t *size, struct error *err)
{
    pthread_mutex_lock(&store->mutex);
    store->has_drafts = true;
    autofree char *name = xformat("large-%" PRIu64, ++store->large_drafts);
    pthread_mutex_unlock(&store->mutex);
    int drafts = store->folders[FOLDER_DRAFTS];
    autoclose int draft = file_open(drafts, name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (draft < 0)
        return store_fail_write(store, err);
    struct item item = {0};
    bool is_kept = fill_draft(store, draft, original, input, &item, err) == 0 &&
                   keep_draft(store, name, &item, err) == 0;
    unlinkat(drafts, name, 0);
    if (!is_kept)
        return -1;
    *digest = item.digest;
    *size = item.size;
    return 0;
}

int store_put(struct store *store, const void *data, size_t len, struct digest *digest,
              struct error *err)
{
    uint64_t size;
    if (len < STORE_LARGE)
        return put_small(store, data, len, digest, err);
    return put_large(store, -1, &(struct input){.head = data, .head_len = len}, digest, &size, err);
}

static int put_from(struct store *store, store_source *source, void *context, size_t expected,
                    struct digest *digest, uint64_t *size, struct error *err)
{
    autobuf struct buf head = {0};
    while (head.len < STORE_LARGE) {
        size_t room = head.len < expected ? expected - head.len : head.len;
        ssize_t len = source(context, buf_reserve(&head, room), room, err);
        if (len < 0)
            return -1;
        if (len == 0) {
            *size = head.len;
            return put_small(store, head.data, head.len, digest, err);
        }
        buf_commit(&head, (size_t)len);
    }
    return put_large(store, -1, &(struct input){head.data, head.len, source, context}, digest, size,
                     err);
}

int store_put_from(struct store *store, store_source *source, void *context, struct digest *digest,
                   uint64_t *size, struct error *err)
{
    return put_from(store, source, context, 16 << 10, digest, size, err);
}

static bool has_large_of_size(struct store *store, uint64_t size)
{
    bool found = false;
    pthread_mutex_lock(&store->mutex);
    for (size_t i = 0; i < store->large_count && !found; i++)
        found = store->large_sizes[i] == size;
    pthread_mutex_unlock(&store->mutex);
    return found;
}

static int put_large_file(struct store *store, struct file_source *file, struct digest *digest,
                          uint64_t *size, struct error *err)
{
    if (store_load(store, err) < 0)
        return -1;
    /* A file that was only touched, moved or restored then needs neither writing nor room. */
    if (has_large_of_size(store, file->left)) {
        struct item item = {0};
        int has = hash_file(store, file->fd, file->left, &item, err) < 0
                      ? -1
                      : has_sound(store, &item.digest, err);
        if (has < 0)
            return -1;
        *digest = item.digest;
        *size = item.size;
        if (has)
            return 0;
        if (lseek(file->fd, 0, SEEK_SET) < 0)
            return fail_errno(err, "cannot read it");
    }
    return put_large(store, file->fd, &(struct input){.source = from_file, .context = file}, digest,
                     size, err);
}

int store_put_fd(struct store *store, int fd, struct digest *digest, uint64_t *size,
                 struct error *err)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return fail_errno(err, "cannot read it");
    struct file_source file = {fd, S_ISREG(info.st_mode) ? (uint64_t)info.st_size : UINT64_MAX};
    if (file.left < STORE_LARGE)
        return put_from(store, from_file, &file, (size_t)file.left + 1, digest, size, err);
    if (S_ISREG(info.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
        return put_large_file(store, &file, digest, size, err);
    return store_put_from(store, from_file, &file, digest, size, err);
}

static int sync_draft(const struct store *store, const char *name)
{
    autoclose int fd = file_open(store->folders[FOLDER_DRAFTS], name, O_WRONLY, 0);
    return fd < 0 ? -1 : fdatasync(fd);
}

/* All syncs come before all renames, so that the journal is committed once and not for each. */
static int place_drafts(const struct store *store, const struct strv *names, enum store_folder to)
{
    strv_each (name, names)
        if (sync_draft(store, name) < 0)
            return -1;
    strv_each (name, names)
        if (renameat(store->folders[FOLDER_DRAFTS], name, store->folders[to], name) < 0)
            return -1;
    return names->count ? fsync(store->folders[to]) : 0;
}

int store_commit(struct store *store, struct error *err)
{
    if (!store->has_drafts)
        return 0;
    autostrv struct strv packs = {0}, large = {0};
    for (size_t i = store->packs_placed; i < store->pack_count; i++)
        strv_add(&packs, pack_name(store->packs[i].number).text);
    for (size_t i = 0; i < store->item_count; i++)
        if (store->items[i].is_draft && !store->items[i].pack)
            strv_add(&large, digest_print(&store->items[i].digest).text);
    if (pack_seal(store) < 0 || place_drafts(store, &large, FOLDER_LARGE) < 0 ||
        place_drafts(store, &packs, FOLDER_PACKS) < 0)
        return store_fail_write(store, err);
    for (size_t i = 0; i < store->item_count; i++)
        store->items[i].is_draft = false;
    store->packs_placed = store->pack_count;
    store->has_drafts = false;
    return 0;
}
