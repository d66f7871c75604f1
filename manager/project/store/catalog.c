#include "project/store/catalog.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    CATALOG_VERSION = 1,
    BLOCK_MIN = 4 << 10,
    BLOCK_MAX = 1 << 20,
    NANOSECONDS = 1000000000,
};

struct catalog_memory {
    struct catalog_memory *earlier;
    size_t used, size;
    char bytes[];
};

/* Numbers are little-endian. */
struct stored_head {
    char magic[4];
    uint32_t version, count;
};

/* Its path and a NUL follow. */
struct stored_entry {
    uint32_t mode, flags;
    uint64_t size, inode, mtime, ctime;
    uint32_t mtime_ns, ctime_ns;
    struct digest digest;
};

_Static_assert(sizeof(struct stored_entry) == 80, "the stored form has no padding");

static const char magic[4] = {'B', 'O', 'X', 'C'};

static int rank(unsigned char byte)
{
    return byte == '/' ? 1 : byte ? byte + 1 : 0;
}

int catalog_compare(const char *a, const char *b)
{
    if ((*a == '/') != (*b == '/'))
        return *a == '/' ? 1 : -1;
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return rank((unsigned char)*a) - rank((unsigned char)*b);
}

static int compare_to_entry(const void *path, const void *entry)
{
    return catalog_compare(path, ((const struct entry *)entry)->path);
}

const struct entry *catalog_find(const struct catalog *catalog, const char *path)
{
    if (!catalog->count)
        return NULL;
    return bsearch(path, catalog->entries, catalog->count, sizeof(struct entry), compare_to_entry);
}

bool catalog_path_is_valid(const char *path)
{
    if (!*path)
        return true;
    for (const char *part = path + (*path == '/');;) {
        const char *end = strchrnul(part, '/');
        if (end == part || (end - part <= 2 && part[0] == '.' && end[-1] == '.'))
            return false;
        if (!*end)
            return true;
        part = end + 1;
    }
}

static const char *keep_path(struct catalog *catalog, const char *path)
{
    size_t size = strlen(path) + 1;
    struct catalog_memory *block = catalog->memory;
    if (!block || block->size - block->used < size) {
        size_t room = size + (!block                    ? BLOCK_MIN
                              : block->size < BLOCK_MAX ? 2 * block->size
                                                        : BLOCK_MAX);
        block = xresize(NULL, 1, sizeof(*block) + room);
        *block = (struct catalog_memory){.earlier = catalog->memory, .size = room};
        catalog->memory = block;
    }
    block->used += size;
    return memcpy(block->bytes + block->used - size, path, size);
}

void catalog_add(struct catalog *catalog, const struct entry *entry)
{
    struct entry copy = *entry; /* it may lie in the array that is about to move */
    copy.path = keep_path(catalog, entry->path);
    if (catalog->count >= catalog->capacity) {
        catalog->capacity = 2 * catalog->count + 16;
        catalog->entries = xresize(catalog->entries, catalog->capacity, sizeof(struct entry));
    }
    catalog->entries[catalog->count++] = copy;
}

static int compare_by_path_then_age(const void *a, const void *b)
{
    const struct entry *left = *(const struct entry *const *)a;
    const struct entry *right = *(const struct entry *const *)b;
    int order = catalog_compare(left->path, right->path);
    return order ? order : (left > right) - (left < right);
}

static bool is_sorted(const struct catalog *catalog)
{
    for (size_t i = 1; i < catalog->count; i++)
        if (catalog_compare(catalog->entries[i - 1].path, catalog->entries[i].path) >= 0)
            return false;
    return true;
}

void catalog_sort(struct catalog *catalog)
{
    if (is_sorted(catalog))
        return;
    size_t count = catalog->count, kept = 0;
    autofree const struct entry **order = xresize(NULL, count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        order[i] = &catalog->entries[i];
    qsort(order, count, sizeof(void *), compare_by_path_then_age);
    struct entry *sorted = xresize(NULL, count, sizeof(struct entry));
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || strcmp(order[i]->path, order[i + 1]->path) != 0)
            sorted[kept++] = *order[i];
    free(catalog->entries);
    catalog->entries = sorted;
    catalog->count = kept;
    catalog->capacity = count;
}

void catalog_encode(const struct catalog *catalog, struct buf *out)
{
    struct stored_head head = {.version = htole32(CATALOG_VERSION),
                               .count = htole32((uint32_t)catalog->count)};
    memcpy(head.magic, magic, sizeof(magic));
    buf_add(out, &head, sizeof(head));
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *entry = &catalog->entries[i];
        struct stored_entry stored = {
            .mode = htole32(entry->mode),
            .flags = htole32(entry->flags),
            .size = htole64(entry->size),
            .inode = htole64(entry->inode),
            .mtime = htole64((uint64_t)entry->mtime.tv_sec),
            .ctime = htole64((uint64_t)entry->ctime.tv_sec),
            .mtime_ns = htole32((uint32_t)entry->mtime.tv_nsec),
            .ctime_ns = htole32((uint32_t)entry->ctime.tv_nsec),
            .digest = entry->digest,
        };
        buf_add(out, &stored, sizeof(stored));
        buf_add(out, entry->path, strlen(entry->path) + 1);
    }
}

/* Returns where the next entry starts, or NULL. The path stays in `data`. */
static const char *decode_entry(const char *data, const char *end, struct entry *entry)
{
    struct stored_entry stored;
    if ((size_t)(end - data) <= sizeof(stored))
        return NULL;
    memcpy(&stored, data, sizeof(stored));
    const char *path = data + sizeof(stored), *nul = memchr(path, '\0', (size_t)(end - path));
    *entry = (struct entry){
        .path = path,
        .mode = le32toh(stored.mode),
        .flags = le32toh(stored.flags),
        .size = le64toh(stored.size),
        .inode = le64toh(stored.inode),
        .mtime = {(time_t)le64toh(stored.mtime), le32toh(stored.mtime_ns)},
        .ctime = {(time_t)le64toh(stored.ctime), le32toh(stored.ctime_ns)},
        .digest = stored.digest,
    };
    uint32_t type = entry->mode & ~07777U;
    bool is_sound = (type == S_IFREG || type == S_IFLNK || type == S_IFDIR) &&
                    le32toh(stored.mtime_ns) < NANOSECONDS &&
                    le32toh(stored.ctime_ns) < NANOSECONDS && entry->size <= INT64_MAX;
    return nul && is_sound && catalog_path_is_valid(path) ? nul + 1 : NULL;
}

/* What lies below an entry follows it at once, so neighbours tell all. */
static bool may_follow(const struct entry *earlier, const struct entry *entry)
{
    if (catalog_compare(earlier->path, entry->path) >= 0)
        return false;
    if (S_ISDIR(earlier->mode))
        return true;
    size_t len = strlen(earlier->path);
    if (!len)
        return entry->path[0] == '/';
    return strncmp(earlier->path, entry->path, len) != 0 || entry->path[len] != '/';
}

static bool decode_entries(const char *data, const char *end, uint32_t count,
                           struct catalog *catalog)
{
    for (struct entry entry; count; count--) {
        data = decode_entry(data, end, &entry);
        if (!data || (catalog->count && !may_follow(&catalog->entries[catalog->count - 1], &entry)))
            return false;
        catalog_add(catalog, &entry);
    }
    return data == end;
}

int catalog_decode(const char *data, size_t len, struct catalog *catalog, struct error *err)
{
    struct stored_head head = {0};
    if (len >= sizeof(head))
        memcpy(&head, data, sizeof(head));
    uint32_t version = memcmp(head.magic, magic, sizeof(magic)) == 0 ? le32toh(head.version) : 0;
    if (version > CATALOG_VERSION)
        return fail(err, "a newer box wrote its list of files (format %u); upgrade box", version);
    size_t before = catalog->count;
    if (version && decode_entries(data + sizeof(head), data + len, le32toh(head.count), catalog))
        return 0;
    catalog->count = before;
    error_set(err, "its list of files is damaged");
    err->code = EBADMSG;
    return -1;
}

void catalog_free(struct catalog *catalog)
{
    while (catalog->memory) {
        struct catalog_memory *block = catalog->memory;
        catalog->memory = block->earlier;
        free(block);
    }
    free(catalog->entries);
    *catalog = (struct catalog){0};
}
