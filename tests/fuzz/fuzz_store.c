/* Parses the input as each of the stored forms: a catalog, a snapshot's record, a pack, and a
 * member from box-archive. */
#include "fuzz.h"

#include "base/io.h"
#include "programs/archive/protocol.h"
#include "project/snapshot/snapshot_internal.h"

#include <sys/stat.h>

/* A restore relies on this: no path escapes, and none lies below a file or a symlink. */
static void check_path(const struct catalog *catalog, const char *path)
{
    autofree char *framed = xformat("/%s/", path);
    assert(!strstr(framed, "/../"));
    assert(!strstr(framed, "/./"));

    autofree char *ancestor = xstrdup(path);
    for (;;) {
        char *slash = strrchr(ancestor, '/');
        if (!slash || slash == ancestor)
            break;

        *slash = '\0';
        const struct entry *entry = catalog_find(catalog, ancestor);
        assert(!entry || S_ISDIR(entry->mode));
    }
}

static void try_catalog(const char *data, size_t size)
{
    autocatalog struct catalog catalog = {0};
    struct error err;
    if (catalog_decode(data, size, &catalog, &err) < 0)
        return;

    autobuf struct buf encoded = {0};
    catalog_encode(&catalog, &encoded);
    assert(encoded.len == size && memcmp(encoded.data, data, size) == 0);

    for (size_t i = 0; i < catalog.count; i++) {
        const struct entry *entry = &catalog.entries[i];

        assert(catalog_find(&catalog, entry->path) == entry);
        check_path(&catalog, entry->path);
    }
}

static void try_record(const char *data, size_t size)
{
    autofree char *text = xstrndup(data, size);
    autosnapshot struct snapshot snapshot = {0};
    struct error err;
    if (snapshot_parse(text, strlen(text), &snapshot, &err) < 0)
        return;

    autojson cJSON *json = snapshot_to_json(&snapshot);
    assert(json_string(json, "kind", NULL));
    assert(snapshot.scope.roots.count > 0);
    scope_covers(&snapshot.scope, "src/a/b.c", false);
}

static void try_pack(const char *data, size_t size)
{
    autoclose int fd = io_memory_file(data, size);
    struct store store = {.draft.fd = -1};
    struct pack pack = {.number = 1};
    assert(pack_load(&store, fd, &pack) == 0);

    for (size_t i = 0; i < store.table.count; i++) {
        const struct store_item *item = &store.table.items[i];

        assert(item->offset + item->size <= size);
        assert(item_table_find(&store.table, &item->digest) == item);
    }
    store_unload(&store);
}

static void try_member(const char *data, size_t size)
{
    struct message message = {.type = ARCHIVE_MEMBER, .data = data, .len = size};
    struct member member;

    if (member_read(&message, &member))
        assert(member.note + strlen(member.note) + 1 == data + size);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *data = (const char *)bytes;

    try_catalog(data, size);
    try_record(data, size);
    try_pack(data, size);
    try_member(data, size);
    return 0;
}
