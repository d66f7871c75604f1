/* A catalog as contents of the store. Its pieces end where the paths say, so a few changes leave
 * most of them as they were, and snapshots share those. */
#include "project/snapshot/snapshot_parts.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PIECE_BITS = 8, /* a piece has 256 entries on average */
    PIECE_FULL = 512 << 10,
    STORED_MAX = 256 << 20, /* a piece or an index, when it is read */
};

/* By FNV-1a, mixed so that the top bits depend on the last bytes too. */
static bool ends_piece(const char *path)
{
    uint32_t hash = 2166136261U;
    for (; *path; path++)
        hash = (hash ^ (unsigned char)*path) * 16777619U;
    return (hash * 2654435761U) >> (32 - PIECE_BITS) == 0;
}

int snapshot_index_put(struct store *store, const struct catalog *catalog, struct digest *index,
                       struct error *err)
{
    autobuf struct buf digests = {0}, encoded = {0};
    for (size_t start = 0, end = 0, size = 0; end < catalog->count;) {
        const char *path = catalog->entries[end++].path;
        size += sizeof(struct entry) + strlen(path);
        if (end < catalog->count && size < PIECE_FULL && !ends_piece(path))
            continue;
        struct catalog piece = {.entries = catalog->entries + start, .count = end - start};
        struct digest digest;
        buf_truncate(&encoded, 0);
        catalog_encode(&piece, &encoded);
        if (store_put(store, encoded.data, encoded.len, &digest, err) < 0)
            return -1;
        buf_add(&digests, &digest, sizeof(digest));
        start = end;
        size = 0;
    }
    return store_put(store, digests.data, digests.len, index, err);
}

static int fail_index(const struct snapshot *snapshot, struct error *err)
{
    error_prefix(err, "cannot read the list of files in snapshot %" PRIu64, snapshot->id);
    if (err->code == EBADMSG)
        error_append(err, "`box snapshot rm %" PRIu64 "` removes it", snapshot->id);
    return -1;
}

/* Appends the entries of a snapshot; with `marks`, only of the pieces that were not yet marked. */
static int load_pieces(struct store *store, const struct snapshot *snapshot, bool marks,
                       struct catalog *catalog, struct error *err)
{
    autobuf struct buf digests = {0}, encoded = {0};
    if (store_load(store, err) < 0 ||
        store_read(store, &snapshot->index, STORED_MAX, &digests, err) < 0)
        return fail_index(snapshot, err);
    for (size_t at = 0; at + DIGEST_SIZE <= digests.len; at += DIGEST_SIZE) {
        struct digest digest;
        memcpy(&digest, digests.data + at, DIGEST_SIZE);
        if (marks && !store_mark_listing(store, &digest))
            continue;
        buf_truncate(&encoded, 0);
        if (store_read(store, &digest, STORED_MAX, &encoded, err) < 0 ||
            catalog_decode(encoded.data, encoded.len, catalog, err) < 0)
            return fail_index(snapshot, err);
    }
    return 0;
}

int snapshot_load(struct store *store, const struct snapshot *snapshot, struct catalog *catalog,
                  struct error *err)
{
    autocatalog struct catalog loaded = {0};
    if (load_pieces(store, snapshot, false, &loaded, err) < 0)
        return -1;
    *catalog = loaded;
    loaded = (struct catalog){0};
    return 0;
}

int snapshot_mark(struct store *store, const struct snapshot *snapshot, struct error *err)
{
    autocatalog struct catalog fresh = {0};
    if (load_pieces(store, snapshot, true, &fresh, err) < 0)
        return -1;
    store_mark(store, &snapshot->index);
    for (size_t i = 0; i < fresh.count; i++)
        if (!S_ISDIR(fresh.entries[i].mode))
            store_mark(store, &fresh.entries[i].digest);
    return 0;
}
