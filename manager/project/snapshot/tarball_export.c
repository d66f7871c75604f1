/* Sends a snapshot to box-archive, which writes it as a tar file. */
#include "project/snapshot/tarball.h"

#include "programs/archive/client.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct exporter {
    struct store *store;
    struct archiver *archiver;
    struct progress *progress;
    uint64_t files, bytes, total;
};

void tarball_narrow(struct scope *scope)
{
    struct strv *lists[] = {&scope->roots, &scope->excludes, &scope->skipped};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t at = lists[i]->count; at--;)
            if (lists[i]->items[at][0] == '/')
                strv_remove(lists[i], at);
}

/* A send fails when box-archive has ended, and it has said why. */
static int fail_sending(struct exporter *exporter, struct error *err)
{
    shutdown(exporter->archiver->socket, SHUT_WR);
    if (archiver_receive(exporter->archiver, err))
        error_set(err, "box-archive ended too early");
    return -1;
}

static int send_data(void *context, const char *data, size_t len, struct error *err)
{
    struct exporter *exporter = context;
    exporter->bytes += len;
    progress_tell(exporter->progress, "exporting", exporter->files, exporter->bytes,
                  exporter->total);
    if (wire_send(exporter->archiver->socket, ARCHIVE_DATA, data, len) < 0)
        return fail_sending(exporter, err);
    return 0;
}

static int send_entry(struct exporter *exporter, const struct entry *entry, const char *note,
                      struct error *err)
{
    autobuf struct buf link = {0};
    if (S_ISLNK(entry->mode) &&
        store_read(exporter->store, &entry->digest, PATH_MAX, &link, err) < 0)
        return -1;
    struct member member = {
        .facts = {.size = S_ISREG(entry->mode) ? entry->size : 0,
                  .seconds = entry->mtime.tv_sec,
                  .nanoseconds = entry->mtime.tv_nsec,
                  .mode = entry->mode},
        .path = *entry->path ? entry->path : ".",
        .link = buf_text(&link),
        .note = note,
    };
    if (member_send(exporter->archiver->socket, &member) < 0)
        return fail_sending(exporter, err);
    exporter->files += !S_ISDIR(entry->mode);
    if (!S_ISREG(entry->mode))
        return 0;
    return store_stream(exporter->store, &entry->digest, send_data, exporter, err);
}

static bool is_exported(const struct entry *entry)
{
    return *entry->path && *entry->path != '/' && !(entry->flags & ENTRY_UNREAD);
}

/* What cannot be exported leaves the scope too, or restoring the import would delete it. */
static void fit_scope(const struct catalog *catalog, struct scope *scope, struct strv *notices)
{
    autostrv struct strv unread = {0};
    size_t outside = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *entry = &catalog->entries[i];
        if (*entry->path == '/')
            outside++;
        else if (entry->flags & ENTRY_UNREAD)
            strv_add(&unread, entry->path);
    }
    tarball_narrow(scope);
    scope_skip(scope, &unread);
    for (size_t i = scope->roots.count; i--;)
        if (strv_has(&unread, scope->roots.items[i]))
            strv_remove(&scope->roots, i);
    if (outside)
        strv_add_owned(notices, xformat("left out %zu outside the project", outside));
    if (unread.count)
        strv_add_owned(notices, xformat("left out %zu that the snapshot could not read, such as %s",
                                        unread.count, unread.items[0]));
}

static char *make_note(const struct snapshot *snapshot, const struct catalog *catalog,
                       struct strv *notices, struct error *err)
{
    autoscope struct scope scope = {0};
    scope_copy(&snapshot->scope, &scope);
    fit_scope(catalog, &scope, notices);
    int64_t members = 1;
    for (size_t i = 0; i < catalog->count; i++)
        members += is_exported(&catalog->entries[i]);
    autojson cJSON *json = cJSON_CreateObject();
    json_set_int(json, "version", TARBALL_VERSION);
    json_set_string(json, "name", snapshot->name);
    json_set_int(json, "members", members);
    json_set(json, "scope", scope_to_json(&scope));
    autofree char *note = json_print(json, false);
    if (!scope.roots.count)
        error_set(err, "it holds nothing of the project");
    else if (strlen(note) > ARCHIVE_NOTE_MAX)
        error_set(err, "the list of what it leaves out passes 512 KiB; use snapshot_exclude");
    else
        return TAKE(note);
    return NULL;
}

int tarball_export(struct store *store, const struct snapshot *snapshot, struct tarball *tarball,
                   struct error *err)
{
    autocatalog struct catalog catalog = {0};
    if (snapshot_load(store, snapshot, &catalog, err) < 0)
        return -1;
    autofree char *note = make_note(snapshot, &catalog, &tarball->notices, err);
    struct exporter exporter = {
        .store = store, .progress = tarball->progress, .total = snapshot->bytes};
    autoarchiver struct archiver archiver = {0};
    if (!note || archiver_start(&archiver, true, tarball->fd, err) < 0)
        return -1;
    exporter.archiver = &archiver;
    struct entry stand_in = {.path = "", .mode = S_IFDIR | 0755, .mtime = {snapshot->time, 0}};
    const struct entry *top = catalog_find(&catalog, "");
    if (send_entry(&exporter, top ? top : &stand_in, note, err) < 0)
        return -1;
    for (size_t i = 0; i < catalog.count; i++) {
        const struct entry *entry = &catalog.entries[i];
        if (is_exported(entry) && send_entry(&exporter, entry, "", err) < 0)
            return fail_in(err, "%s", entry->path);
    }
    if (wire_send(archiver.socket, ARCHIVE_END, NULL, 0) < 0)
        return fail_sending(&exporter, err);
    return archiver_receive(&archiver, err) ? 0 : -1;
}
