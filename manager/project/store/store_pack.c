/* Packs: small contents one after another, then their index, then a tail. */
#include "project/store/store_parts.h"

#include "base/files.h"
#include "base/io.h"
#include "base/text.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PACK_ITEMS_MAX = 1 << 18,
    ITEMS_PER_READ = 1024,
};

/* Numbers are little-endian. */
struct stored_item {
    struct digest digest;
    uint32_t offset, size;
};

struct stored_tail {
    uint32_t size, count; /* of the contents */
    char magic[8];
};

static const char magic[8] = {'B', 'O', 'X', 'P', 'A', 'C', 'K', '1'};

struct digest_text pack_name(uint32_t number)
{
    struct digest_text name;
    snprintf(name.text, sizeof(name.text), "%010" PRIu32, number);
    return name;
}

static uint32_t last_number(const struct store *store)
{
    return store->pack_count ? store->packs[store->pack_count - 1].number : 0;
}

static void add_pack(struct store *store, const struct pack *pack)
{
    store->packs = xresize(store->packs, store->pack_count + 1, sizeof(struct pack));
    store->packs[store->pack_count++] = *pack;
}

static int read_at(int fd, void *data, size_t len, uint64_t offset)
{
    ssize_t got = pread(fd, data, len, (off_t)offset);
    if (got >= 0 && (size_t)got < len)
        errno = EIO;
    return (size_t)got == len ? 0 : -1;
}

/* Leaves the pack empty if its tail makes no sense. */
static int read_tail(int fd, struct pack *pack)
{
    struct stored_tail tail = {0};
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -1;
    uint64_t len = (uint64_t)info.st_size;
    if (len >= sizeof(tail) && read_at(fd, &tail, sizeof(tail), len - sizeof(tail)) < 0)
        return -1;
    uint64_t size = le32toh(tail.size), count = le32toh(tail.count);
    if (memcmp(tail.magic, magic, sizeof(magic)) == 0 && count <= PACK_ITEMS_MAX &&
        size + count * sizeof(struct stored_item) + sizeof(tail) == len) {
        pack->size = size;
        pack->count = (uint32_t)count;
    }
    return 0;
}

int pack_load(struct store *store, int fd, struct pack *pack)
{
    if (read_tail(fd, pack) < 0)
        return -1;
    items_reserve(store, pack->count);
    struct stored_item block[ITEMS_PER_READ];
    for (size_t done = 0, count; done < pack->count; done += count) {
        count = pack->count - done < COUNT(block) ? pack->count - done : COUNT(block);
        if (read_at(fd, block, count * sizeof(*block), pack->size + done * sizeof(*block)) < 0)
            return -1;
        for (const struct stored_item *stored = block; stored < block + count; stored++) {
            struct item item = {.digest = stored->digest,
                                .size = le32toh(stored->size),
                                .pack = pack->number,
                                .offset = le32toh(stored->offset)};
            if (item.size < STORE_LARGE && item.offset + item.size <= pack->size)
                items_set(store, &item);
        }
    }
    return 0;
}

int packs_load(struct store *store)
{
    autostrv struct strv names = {0};
    if (dir_list(store->folders[FOLDER_PACKS], STORE_NAMES_MAX, &names) < 0)
        return -1;
    strv_each (name, &names) {
        uint64_t number;
        if (!text_number(name, INT32_MAX, &number) || number <= last_number(store) ||
            !text_is(name, pack_name((uint32_t)number).text))
            continue;
        struct pack pack = {.number = (uint32_t)number};
        autoclose int fd = file_open(store->folders[FOLDER_PACKS], name, O_RDONLY, 0);
        if (fd < 0 || pack_load(store, fd, &pack) < 0)
            return -1;
        add_pack(store, &pack);
        store->packs_placed = store->pack_count;
    }
    return 0;
}

/* Writes at the end of the contents. After a failure it can be tried again. */
static int write_after(const struct draft_pack *draft, const struct buf *bytes)
{
    if (lseek(draft->fd, (off_t)draft->written, SEEK_SET) < 0 ||
        io_write_all(draft->fd, bytes->data, bytes->len) < 0)
        return -1;
    return 0;
}

int pack_flush(struct store *store)
{
    struct draft_pack *draft = &store->draft;
    if (!draft->waiting.len)
        return 0;
    if (write_after(draft, &draft->waiting) < 0)
        return -1;
    /* The disk works while the scan goes on, which leaves little for the sync at the end. */
    off_t page = sysconf(_SC_PAGESIZE), start = (off_t)draft->written / page * page;
    draft->written += draft->waiting.len;
    if (draft->waiting.len >= STORE_LARGE)
        sync_file_range(draft->fd, start, (off_t)draft->written / page * page - start,
                        SYNC_FILE_RANGE_WRITE);
    buf_truncate(&draft->waiting, 0);
    return 0;
}

int pack_seal(struct store *store)
{
    struct draft_pack *draft = &store->draft;
    if (draft->fd < 0)
        return 0;
    const struct pack *pack = &store->packs[store->pack_count - 1];
    struct stored_tail tail = {htole32((uint32_t)pack->size), htole32(pack->count), {0}};
    memcpy(tail.magic, magic, sizeof(magic));
    if (pack_flush(store) < 0 || write_after(draft, &draft->index) < 0 ||
        io_write_all(draft->fd, &tail, sizeof(tail)) < 0)
        return -1;
    fd_close(&draft->fd);
    buf_truncate(&draft->index, 0);
    return 0;
}

static int begin_pack(struct store *store)
{
    struct pack pack = {.number = last_number(store) + 1};
    store->has_drafts = true;
    store->draft.written = 0;
    store->draft.fd = file_open(store->folders[FOLDER_DRAFTS], pack_name(pack.number).text,
                                O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (store->draft.fd < 0)
        return -1;
    add_pack(store, &pack);
    return 0;
}

static bool is_full(const struct pack *pack)
{
    return pack->size >= STORE_PACK_FULL || pack->count >= PACK_ITEMS_MAX;
}

int pack_append(struct store *store, const struct digest *digest, const char *data, size_t len)
{
    struct draft_pack *draft = &store->draft;
    if (draft->fd >= 0 && is_full(&store->packs[store->pack_count - 1]) && pack_seal(store) < 0)
        return -1;
    if ((draft->fd < 0 && begin_pack(store) < 0) ||
        (draft->waiting.len >= STORE_LARGE && pack_flush(store) < 0))
        return -1;
    struct pack *pack = &store->packs[store->pack_count - 1];
    struct item item = {.digest = *digest,
                        .size = len,
                        .pack = pack->number,
                        .offset = (uint32_t)pack->size,
                        .is_draft = true};
    struct stored_item stored = {*digest, htole32(item.offset), htole32((uint32_t)len)};
    buf_add(&draft->waiting, data, len);
    buf_add(&draft->index, &stored, sizeof(stored));
    pack->size += len;
    pack->count++;
    items_set(store, &item);
    return 0;
}
