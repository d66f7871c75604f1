/* The stored form of a catalog: a header, then each entry followed by its path and a NUL. All
 * numbers are little-endian. */
#include "project/store/catalog.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    CATALOG_VERSION = 1,
    NANOSECONDS_PER_SECOND = 1000000000,
};

struct stored_header {
    char magic[4];
    uint32_t version;
    uint32_t count;
};

struct stored_entry {
    uint32_t mode;
    uint32_t flags;
    uint64_t size;
    uint64_t inode;
    uint64_t mtime;
    uint64_t ctime;
    uint32_t mtime_ns;
    uint32_t ctime_ns;
    struct digest digest;
};

_Static_assert(sizeof(struct stored_entry) == 80, "the stored form has no padding");

static const char magic[4] = {'B', 'O', 'X', 'C'};

static void encode_entry(const struct entry *entry, struct buf *out)
{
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

void catalog_encode(const struct catalog *catalog, struct buf *out)
{
    struct stored_header header = {
        .version = htole32(CATALOG_VERSION),
        .count = htole32((uint32_t)catalog->count),
    };
    memcpy(header.magic, magic, sizeof(magic));
    buf_add(out, &header, sizeof(header));

    for (size_t i = 0; i < catalog->count; i++)
        encode_entry(&catalog->entries[i], out);
}

static bool is_valid_status(const struct stored_entry *stored)
{
    uint32_t type = le32toh(stored->mode) & ~(uint32_t)ALLPERMS;
    if (type != S_IFREG && type != S_IFLNK && type != S_IFDIR)
        return false;

    if (le64toh(stored->size) > INT64_MAX)
        return false;

    return le32toh(stored->mtime_ns) < NANOSECONDS_PER_SECOND &&
           le32toh(stored->ctime_ns) < NANOSECONDS_PER_SECOND;
}

/* Parses one entry, whose path then points into `data`. Returns where the next one starts, or NULL
 * if this one is invalid. */
static const char *decode_entry(const char *data, const char *end, struct entry *entry)
{
    struct stored_entry stored;
    if ((size_t)(end - data) <= sizeof(stored))
        return NULL;
    memcpy(&stored, data, sizeof(stored));
    if (!is_valid_status(&stored))
        return NULL;

    const char *path = data + sizeof(stored);
    const char *path_end = memchr(path, '\0', (size_t)(end - path));
    if (!path_end || !catalog_path_is_valid(path))
        return NULL;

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
    return path_end + 1;
}

static bool is_below(const char *path, const char *ancestor)
{
    /* Every relative path lies below the project, whose path is "". */
    size_t len = strlen(ancestor);
    if (len == 0)
        return path[0] != '/';

    return strncmp(ancestor, path, len) == 0 && path[len] == '/';
}

/* Returns true if appending the entry keeps the catalog sorted, and puts nothing below a file or a
 * symlink. What lies below an entry follows it directly, so only the last entry needs a check. */
static bool can_append(const struct catalog *catalog, const struct entry *entry)
{
    if (catalog->count == 0)
        return true;

    const struct entry *last = &catalog->entries[catalog->count - 1];
    if (catalog_compare(last->path, entry->path) >= 0)
        return false;
    return S_ISDIR(last->mode) || !is_below(entry->path, last->path);
}

/* Returns false unless the bytes are exactly `count` valid entries. */
static bool decode_entries(const char *data, const char *end, uint32_t count,
                           struct catalog *catalog)
{
    for (uint32_t i = 0; i < count; i++) {
        struct entry entry;
        data = decode_entry(data, end, &entry);
        if (!data || !can_append(catalog, &entry))
            return false;

        catalog_add(catalog, &entry);
    }
    return data == end;
}

static int fail_damaged(struct error *err)
{
    error_set(err, "its list of files is damaged");
    err->code = EBADMSG;
    return -1;
}

int catalog_decode(const char *data, size_t len, struct catalog *catalog, struct error *err)
{
    struct stored_header header;
    if (len < sizeof(header))
        return fail_damaged(err);
    memcpy(&header, data, sizeof(header));

    uint32_t version = le32toh(header.version);
    if (memcmp(header.magic, magic, sizeof(magic)) != 0 || version == 0)
        return fail_damaged(err);
    if (version > CATALOG_VERSION)
        return fail(err, "a newer box wrote its list of files (format %u); upgrade box", version);

    size_t original_count = catalog->count;
    if (!decode_entries(data + sizeof(header), data + len, le32toh(header.count), catalog)) {
        catalog->count = original_count;
        return fail_damaged(err);
    }
    return 0;
}
