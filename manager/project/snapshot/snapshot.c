/* The records of snapshots. */
#include "project/snapshot/snapshot_parts.h"

#include "base/files.h"
#include "base/io.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SNAPSHOT_VERSION = 1,
    RECORD_MAX = 4 << 20,
    NAME_MAX_BYTES = 100,
};

#define ID_MAX UINT64_C(9999999999)

static const char *const kind_names[] = {"start",  "manual",     "restore",
                                         "import", "host-files", "agent"};

const char *snapshot_kind_name(enum snapshot_kind kind)
{
    return kind_names[kind];
}

static bool is_number(const char *word)
{
    return !word[strspn(word, "0123456789")];
}

int snapshot_check_name(const char *name, struct error *err)
{
    autofree char *safe = text_escape(name);
    if (is_number(name) || name[0] == '-' || strlen(name) > NAME_MAX_BYTES || !text_is(safe, name))
        return fail(err,
                    "a snapshot's name is 1 to %d bytes of printable text, is not a number, and "
                    "does not start with a dash; try one like tests-pass",
                    NAME_MAX_BYTES);
    return 0;
}

static struct digest_text file_name(uint64_t id, const char *suffix)
{
    struct digest_text name;
    snprintf(name.text, sizeof(name.text), "%010" PRIu64 "%s", id, suffix);
    return name;
}

int snapshot_ids_find(struct store *store, struct snapshot_ids *ids, struct error *err)
{
    autostrv struct strv names = {0};
    if (dir_list(store->folders[FOLDER_RECORDS], STORE_NAMES_MAX, &names) < 0)
        return store_fail_read(store, err);
    *ids = (struct snapshot_ids){.items = xresize(NULL, names.count + 1, sizeof(uint64_t))};
    strv_each (name, &names) {
        uint64_t id = strtoull(name, NULL, 10);
        if (id == 0 || id > ID_MAX)
            continue;
        if (text_is(name, file_name(id, RECORD_SUFFIX).text))
            ids->items[ids->count++] = id;
        else if (text_is(name, file_name(id, STONE_SUFFIX).text))
            ids->stones++;
        else
            continue;
        ids->last = id;
    }
    return 0;
}

void snapshot_ids_free(struct snapshot_ids *ids)
{
    mem_free(&ids->items);
}

int snapshot_parse(const char *text, size_t len, struct snapshot *snapshot, struct error *err)
{
    autojson cJSON *json = json_parse(text, len, err);
    if (!json)
        return -1;
    int64_t version = json_int(json, "version", 0);
    if (version > SNAPSHOT_VERSION)
        return fail(err, "a newer box wrote it (format %" PRId64 ")", version);
    size_t kind = 0;
    while (kind < COUNT(kind_names) && !text_is(json_string(json, "kind", ""), kind_names[kind]))
        kind++;
    struct snapshot parsed = {.id = snapshot->id,
                              .kind = (enum snapshot_kind)kind,
                              .time = json_int(json, "time", -1),
                              .files = (uint64_t)json_int(json, "files", 0),
                              .bytes = (uint64_t)json_int(json, "bytes", 0)};
    if (version < 1 || kind == COUNT(kind_names) || parsed.time < 0 ||
        !digest_parse(json_string(json, "index", ""), &parsed.index))
        return fail(err, "it lacks its version, kind, time or index");
    if (scope_from_json(json_get(json, "scope"), &parsed.scope, err) < 0)
        return -1;
    const char *name = json_string(json, "name", NULL);
    parsed.name = name ? xstrdup(name) : NULL;
    *snapshot = parsed;
    return 0;
}

static struct snapshot read_record(struct store *store, uint64_t id)
{
    struct snapshot snapshot = {.id = id, .kind = SNAPSHOT_MANUAL};
    autobuf struct buf text = {0};
    struct error why;
    if (file_read(store->folders[FOLDER_RECORDS], file_name(id, RECORD_SUFFIX).text, RECORD_MAX,
                  &text) < 0)
        error_set_errno(&why, "cannot read it");
    else if (snapshot_parse(buf_text(&text), text.len, &snapshot, &why) == 0)
        return snapshot;
    snapshot.problem = xformat("cannot use the record of snapshot %" PRIu64
                               ": %s; `box snapshot rm %" PRIu64 "` removes it",
                               id, why.text, id);
    return snapshot;
}

int snapshot_list(struct store *store, struct snapshots *snapshots, struct error *err)
{
    autoids struct snapshot_ids ids = {0};
    if (snapshot_ids_find(store, &ids, err) < 0)
        return -1;
    snapshots->items = xresize(NULL, ids.count + 1, sizeof(struct snapshot));
    snapshots->count = ids.count;
    for (size_t i = 0; i < ids.count; i++)
        snapshots->items[i] = read_record(store, ids.items[i]);
    return 0;
}

/* A damaged record counts as a manual one: undo must not pass over it and go further back. */
bool snapshot_is_point(const struct snapshot *snapshot)
{
    return snapshot->kind == SNAPSHOT_START || snapshot->kind == SNAPSHOT_MANUAL;
}

static bool is_meant(const struct snapshot *snapshot, const char *word)
{
    return word ? is_number(word) || text_is(snapshot->name, word) : snapshot_is_point(snapshot);
}

int snapshot_find(struct store *store, const char *word, struct snapshot *snapshot,
                  struct error *err)
{
    autoids struct snapshot_ids ids = {0};
    if (snapshot_ids_find(store, &ids, err) < 0)
        return -1;
    for (size_t i = ids.count; i--;) {
        if (word && is_number(word) && strtoull(word, NULL, 10) != ids.items[i])
            continue;
        autosnapshot struct snapshot found = read_record(store, ids.items[i]);
        if (!is_meant(&found, word))
            continue;
        if (found.problem)
            return fail(err, "%s", found.problem);
        *snapshot = found;
        found = (struct snapshot){0};
        return 0;
    }
    if (word)
        error_set(err, "there is no snapshot `%s`; `box snapshot list` shows them", word);
    else
        error_set(err, "%s has no snapshot to go back to; `box snapshot create` takes one",
                  store->project);
    err->code = ENOENT;
    return -1;
}

/* A scan asks the known folders which of them stay covered despite a marker. What a restore saved
 * cannot say: it has the build output that was taken back, and lacks the source that came back. */
static void use_folders_of_point(struct store *store, struct catalog *known)
{
    autosnapshot struct snapshot point = {0};
    autocatalog struct catalog covered = {0};
    struct error unused;
    size_t files = 0;
    for (size_t i = 0; i < known->count; i++)
        if (!S_ISDIR(known->entries[i].mode))
            known->entries[files++] = known->entries[i];
    known->count = files;
    if (snapshot_find(store, NULL, &point, &unused) < 0 ||
        snapshot_load(store, &point, &covered, &unused) < 0)
        return;
    for (size_t i = 0; i < covered.count; i++)
        if (S_ISDIR(covered.entries[i].mode))
            catalog_add(known, &covered.entries[i]);
    catalog_sort(known);
}

/* The latest catalog that a scan made. Without one, all files are read, which is only slower. */
static void load_stat_cache(struct store *store, bool judges_markers, struct catalog *known)
{
    autoids struct snapshot_ids ids = {0};
    struct error unused;
    snapshot_ids_find(store, &ids, &unused);
    for (size_t i = ids.count; i--;) {
        autosnapshot struct snapshot found = read_record(store, ids.items[i]);
        if (found.problem || found.kind == SNAPSHOT_IMPORT || found.kind == SNAPSHOT_HOST_FILES ||
            snapshot_load(store, &found, known, &unused) < 0)
            continue;
        if (judges_markers && !snapshot_is_point(&found))
            use_folders_of_point(store, known);
        return;
    }
}

int snapshot_scan(struct store *store, const struct scan_request *request, struct catalog *catalog,
                  struct error *err)
{
    autocatalog struct catalog known = {0};
    struct scan_request filled = *request;
    if (!filled.known) {
        load_stat_cache(store, filled.marked != NULL, &known);
        filled.known = &known;
    }
    return scan_run(&filled, catalog, err);
}

static void add_facts(const struct snapshot *snapshot, cJSON *json)
{
    json_set_string(json, "name", snapshot->name);
    json_set_string(json, "kind", kind_names[snapshot->kind]);
    json_set_int(json, "time", snapshot->time);
    json_set_int(json, "files", (int64_t)snapshot->files);
    json_set_int(json, "bytes", (int64_t)snapshot->bytes);
}

cJSON *snapshot_to_json(const struct snapshot *snapshot)
{
    cJSON *json = cJSON_CreateObject();
    json_set_int(json, "id", (int64_t)snapshot->id);
    if (snapshot->problem)
        json_set_string(json, "problem", snapshot->problem);
    else
        add_facts(snapshot, json);
    return json;
}

static int write_record(struct store *store, const struct snapshot *snapshot, struct error *err)
{
    autojson cJSON *json = cJSON_CreateObject();
    json_set_int(json, "version", SNAPSHOT_VERSION);
    add_facts(snapshot, json);
    json_set_string(json, "index", digest_print(&snapshot->index).text);
    json_set(json, "scope", scope_to_json(&snapshot->scope));
    autofree char *text = json_print(json, false);
    if (strlen(text) > RECORD_MAX)
        return fail(err, "the snapshot's paths and excludes would pass 4 MiB; name fewer");
    /* The next writer has the same number, and so clears a draft that this one leaves. */
    int records = store->folders[FOLDER_RECORDS];
    struct digest_text name = file_name(snapshot->id, RECORD_SUFFIX);
    if (file_replace(records, name.text, text, strlen(text), true) < 0 || fsync(records) < 0)
        return store_fail_write(store, err);
    return 0;
}

int snapshot_save(struct store *store, enum snapshot_kind kind, const char *name,
                  const struct scope *scope, const struct catalog *catalog,
                  struct snapshot *snapshot, struct error *err)
{
    autoids struct snapshot_ids ids = {0};
    if (snapshot_ids_find(store, &ids, err) < 0)
        return -1;
    autosnapshot struct snapshot made = {
        .id = ids.last + 1, .kind = kind, .time = time(NULL), .name = name ? xstrdup(name) : NULL};
    scope_copy(scope, &made.scope);
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *entry = &catalog->entries[i];
        made.files += !S_ISDIR(entry->mode);
        made.bytes += S_ISREG(entry->mode) ? entry->size : 0;
    }
    if (snapshot_index_put(store, catalog, &made.index, err) < 0 || store_commit(store, err) < 0 ||
        write_record(store, &made, err) < 0)
        return -1;
    *snapshot = made;
    made = (struct snapshot){0};
    return 0;
}

int snapshot_remove(struct store *store, uint64_t id, struct error *err)
{
    int records = store->folders[FOLDER_RECORDS];
    if (renameat(records, file_name(id, RECORD_SUFFIX).text, records,
                 file_name(id, STONE_SUFFIX).text) < 0)
        return store_fail_write(store, err);
    return 0;
}

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->name);
    free(snapshot->problem);
    scope_free(&snapshot->scope);
    *snapshot = (struct snapshot){0};
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++)
        snapshot_free(&snapshots->items[i]);
    free(snapshots->items);
    *snapshots = (struct snapshots){0};
}
