/* box's own files, read from a folder as the commands read them. The first byte says which. */
#include "scratch.h"

#include "base/text.h"
#include "project/hostruns/ledger.h"
#include "project/hostruns/state.h"
#include "project/snapshot/snapshot_internal.h"
#include "registry/project.h"
#include "registry/rate.h"
#include "session/log/events.h"
#include "session/log/job_log.h"
#include "session/log/news.h"

#include <sys/stat.h>

#define ID "0123456789abcdef"
#define OWN "boxes/" ID "/"

static struct places places;

static void try_marker(const char *data, size_t size)
{
    autofree char *path = scratch_write("project/.box/id", data, size);
    autofree char *project = path_join(places.data, "project");
    if (project_is_present(&(struct record){ID, .path = project}))
        assert(size >= ID_LENGTH && memcmp(data, ID, ID_LENGTH) == 0);
}

static void try_record(const char *data, size_t size)
{
    autofree char *path = scratch_write(OWN "record.json", data, size);
    autorecord struct record record = {0};
    struct error err;
    assert(registry_load(&places, ID, &record, &err) == 0);
    assert(record.problem || (record.json && record.path[0] == '/' && !record.newer));
    assert(scratch_holds(path, data, size));
}

/* Notices are told once, unless a newer box has left them. */
static void try_news(const char *data, size_t size)
{
    autofree char *path = scratch_write(OWN "news", data, size);
    autostrv struct strv first = {0}, second = {0};
    news_take(&places, ID, &first);
    news_take(&places, ID, &second);
    assert(second.count ? scratch_holds(path, data, size) : scratch_holds(path, "", 0));
}

static void try_hostruns_state(const char *data, size_t size)
{
    autofree char *path = scratch_write(OWN "watch/file", data, size);
    autofree char *folder_path = registry_path(&places, ID, "watch");
    autoclose int folder = dir_open(AT_FDCWD, folder_path);

    autofree char *ledger_path = scratch_write(OWN "watch/" HOSTRUNS_LEDGER_FILE, data, size);
    autoledger struct hostruns_ledger ledger = {0};
    if (hostruns_ledger_load(folder, &ledger) == LEDGER_LOADED)
        assert(hostruns_ledger_save(folder, "/project", &ledger) >= 0);

    autocatalog struct catalog catalog = {0}, again = {0};
    struct hostruns_header header;
    if (!hostruns_state_load(folder, "file", &header, &catalog))
        return;
    assert(hostruns_state_save(folder, "file", header, &catalog));
    assert(hostruns_state_load(folder, "file", &header, &again) && again.count == catalog.count);
}

/* A limit of one lets no second call through, whatever the file held. */
static void try_rate(const char *data, size_t size)
{
    autofree char *path = scratch_write("rate", data, size);
    struct error err;
    if (rate_count(&places, 1, &err) < 0)
        assert(scratch_holds(path, data, size));
    else
        assert(rate_count(&places, 1, &err) == 1 && err.retry_after_ms > 0);
}

static void try_logs(const char *data, size_t size)
{
    autofree char *path = scratch_write(OWN "logs/1.json", data, size);
    autoclose int folder = job_log_folder(&places, ID, false);
    autojson cJSON *record = job_log_load(folder, 1);
    if (!record)
        return;
    autofree char *text = events_text(record), *call = events_call(record);
    assert(!strpbrk(call, "\033\n"));
}

static void check_catalog(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *entry = &catalog->entries[i];
        assert(catalog_path_is_valid(entry->path) && catalog_find(catalog, entry->path) == entry);
        assert(!i || S_ISDIR(entry[-1].mode) || !path_within(entry->path, entry[-1].path));
    }
}

/* A snapshot's index: pieces that each follow a length of two bytes. Their order, and what may lie
 * below what, must hold across them; and what loads is stored and loaded again as the same. */
static void try_index(const char *data, size_t size)
{
    autobuf struct buf digests = {0}, first = {0}, second = {0};
    autocatalog struct catalog catalog = {0}, again = {0};
    struct snapshot snapshot = {.id = 1};
    struct error err;
    autostore struct store *store = store_open(&places, "/project", NULL, STORE_WRITE, &err);
    assert(store);
    for (uint16_t len; size >= sizeof(len); data += len, size -= len) {
        struct digest digest;
        memcpy(&len, data, sizeof(len));
        data += sizeof(len);
        size -= sizeof(len);
        len = len < size ? len : (uint16_t)size;
        assert(store_put(store, data, len, &digest, &err) == 0);
        buf_add(&digests, &digest, sizeof(digest));
    }
    buf_add(&digests, data, size);
    assert(store_put(store, buf_text(&digests), digests.len, &snapshot.index, &err) == 0);
    if (snapshot_load(store, &snapshot, &catalog, &err) < 0)
        return;
    check_catalog(&catalog);
    assert(snapshot_index_put(store, &catalog, &snapshot.index, &err) == 0);
    assert(snapshot_load(store, &snapshot, &again, &err) == 0);
    catalog_encode(&catalog, &first);
    catalog_encode(&again, &second);
    assert(first.len == second.len && memcmp(first.data, second.data, first.len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(const char *, size_t) = {
        ['b'] = try_marker, ['r'] = try_record, ['n'] = try_news,  ['w'] = try_hostruns_state,
        ['c'] = try_rate,   ['l'] = try_logs,   ['i'] = try_index,
    };
    places.home = places.state = places.data = scratch_folder();
    if (size && data[0] < COUNT(parts) && parts[data[0]])
        parts[data[0]]((const char *)data + 1, size - 1);
    return 0;
}
