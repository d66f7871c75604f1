/* The stored forms: a catalog, a snapshot's record, a pack, and a member from box-archive. */
#include "fuzz.h"

#include "base/io.h"
#include "programs/archive/protocol.h"
#include "project/snapshot/snapshot_parts.h"

#include <sys/stat.h>

static void try_catalog(const char *data, size_t size)
{
    autocatalog struct catalog catalog = {0};
    autobuf struct buf again = {0};
    struct error err;
    if (catalog_decode(data, size, &catalog, &err) < 0)
        return;
    catalog_encode(&catalog, &again);
    assert(again.len == size && memcmp(again.data, data, size) == 0);
    for (size_t i = 0; i < catalog.count; i++) {
        autofree char *path = xformat("/%s/", catalog.entries[i].path);
        assert(catalog_find(&catalog, catalog.entries[i].path) == &catalog.entries[i]);
        assert(!strstr(path, "/../") && !strstr(path, "/./"));
        path[strlen(path) - 1] = '\0';
        for (char *slash; (slash = strrchr(path, '/')) > path + 1;) {
            *slash = '\0';
            const struct entry *above = catalog_find(&catalog, path + 1);
            assert(!above || S_ISDIR(above->mode));
        }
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
    assert(json_string(json, "kind", NULL) && snapshot.scope.roots.count);
    scope_covers(&snapshot.scope, "src/a/b.c", false);
}

static void try_pack(const char *data, size_t size)
{
    autoclose int fd = io_memory_file(data, size);
    struct store store = {.draft.fd = -1};
    assert(pack_load(&store, fd, &(struct pack){.number = 1}) == 0);
    for (size_t i = 0; i < store.item_count; i++) {
        const struct item *item = &store.items[i];
        assert(item->offset + item->size <= size && items_find(&store, &item->digest) == item);
    }
    items_forget(&store);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *data = (const char *)bytes;
    struct member member;
    try_catalog(data, size);
    try_record(data, size);
    try_pack(data, size);
    if (member_read(&(struct message){.type = ARCHIVE_MEMBER, .data = data, .len = size}, &member))
        assert(member.note + strlen(member.note) + 1 == data + size);
    return 0;
}
