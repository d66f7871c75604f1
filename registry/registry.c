#include "registry/registry.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum {
    RECORD_MAX = 1 << 20,
    BOXES_MAX = 100000
};

bool record_id_is_valid(const char *id)
{
    return strlen(id) == ID_LENGTH && strspn(id, "0123456789abcdef") == ID_LENGTH;
}

const char *record_name(const struct record *record)
{
    return record->path ? path_name(record->path) : record->id;
}

void record_free(struct record *record)
{
    free(record->path);
    free(record->problem);
    cJSON_Delete(record->json);
    *record = (struct record){0};
}

void records_free(struct records *records)
{
    for (size_t i = 0; i < records->count; i++)
        record_free(&records->items[i]);
    free(records->items);
    *records = (struct records){0};
}

char *registry_path(const struct places *places, const char *id, const char *name)
{
    return xformat("%s/boxes/%s%s%s", places->data, id, *name ? "/" : "", name);
}

static int parse(struct record *record, const struct buf *text, struct error *err)
{
    autojson cJSON *json = json_parse(buf_text(text), text->len, err);
    if (!json)
        return -1;
    int64_t version = json_int(json, "version", 0);
    const char *path = json_string(json, "path", "");
    if (path[0] == '/')
        record->path = xstrdup(path);
    record->newer = version > RECORD_VERSION;
    if (record->newer)
        return fail(err, "a newer box wrote it (format %" PRId64 "); upgrade box", version);
    if (version < 1 || !record->path)
        return fail(err, "it lacks its version or path");
    record->json = TAKE(json);
    return 0;
}

/* `file` is the record's name relative to `dir`. Fails only where there is no record. */
static int load_at(const struct places *places, int dir, const char *file, const char *id,
                   struct record *record)
{
    autobuf struct buf text = {0};
    struct error why;
    bool readable = file_read(dir, file, RECORD_MAX, &text) == 0;
    if (!readable && (errno == ENOENT || errno == ENOTDIR))
        return -1;
    if (!readable)
        error_set_errno(&why, "cannot read it");
    *record = (struct record){0};
    snprintf(record->id, sizeof(record->id), "%s", id);
    if (!readable || parse(record, &text, &why) < 0) {
        autofree char *path = registry_path(places, id, "record.json");
        record->problem = xformat("cannot use the record %s: %s", path, why.text);
    }
    return 0;
}

int registry_load(const struct places *places, const char *id, struct record *record,
                  struct error *err)
{
    autofree char *file = registry_path(places, id, "record.json");
    if (load_at(places, AT_FDCWD, file, id, record) == 0)
        return 0;
    errno = ENOENT;
    return fail_errno(err, "the box %s has been removed", id);
}

int registry_list(const struct places *places, struct records *records, struct error *err)
{
    autofree char *folder = path_join(places->data, "boxes");
    autoclose int dir = dir_open(AT_FDCWD, folder);
    autostrv struct strv ids = {0};
    if (dir < 0 ? errno != ENOENT : dir_list(dir, BOXES_MAX, &ids) < 0)
        return fail_errno(err, "cannot read the registry %s", folder);
    struct records found = {.items = xresize(NULL, ids.count, sizeof(struct record))};
    strv_each (id, &ids) {
        autofree char *file = path_join(id, "record.json");
        if (record_id_is_valid(id) &&
            load_at(places, dir, file, id, &found.items[found.count]) == 0)
            found.count++;
    }
    *records = found;
    return 0;
}

int registry_fail(const struct places *places, struct error *err)
{
    error_set_errno(err, "cannot write to the registry in %s", places->data);
    return fail_hint(err, "make room there, or set BOX_HOME to a writable folder");
}

int registry_lock(const struct places *places, struct error *err)
{
    autoclose int dir = dir_ensure_trusted(places->data);
    autoclose int lock = dir < 0 ? -1 : file_open(dir, "lock", O_RDWR | O_CREAT, 0600);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return registry_fail(places, err);
    return fd_take(&lock);
}

int registry_save(const struct places *places, const struct record *record, struct error *err)
{
    autofree char *folder = registry_path(places, record->id, "");
    autofree char *text = json_print(record->json, true);
    if (strlen(text) > RECORD_MAX)
        return fail(err, "the box's settings would pass 1 MiB; save fewer");
    autoclose int dir = dir_ensure_trusted(folder);
    if (dir < 0 || file_replace(dir, "record.json", text, strlen(text), true) < 0)
        return registry_fail(places, err);
    return 0;
}

int registry_create(const struct places *places, const char *id, const char *path,
                    struct record *record, struct error *err)
{
    autorecord struct record made = {.path = xstrdup(path), .json = cJSON_CreateObject()};
    uint64_t random;
    if (id)
        snprintf(made.id, sizeof(made.id), "%s", id);
    else if (getrandom(&random, sizeof(random), 0) == sizeof(random))
        snprintf(made.id, sizeof(made.id), "%016" PRIx64, random);
    else
        return fail_errno(err, "cannot make an id for the box");
    json_set_int(made.json, "version", RECORD_VERSION);
    json_set_string(made.json, "path", path);
    json_set_int(made.json, "created", time(NULL));
    if (registry_save(places, &made, err) < 0)
        return -1;
    /* Deleting the box takes this lock, and must not need room for it. */
    autofree char *lock = registry_path(places, made.id, "run");
    autoclose int unused = file_open(AT_FDCWD, lock, O_RDONLY | O_CREAT, 0600);
    *record = made;
    made = (struct record){0};
    return 0;
}

int registry_update(const struct places *places, const char *id, const cJSON *changes,
                    struct error *err)
{
    autoclose int lock = registry_lock(places, err);
    autorecord struct record record = {0};
    if (lock < 0 || registry_load(places, id, &record, err) < 0)
        return -1;
    if (record.problem)
        return fail(err, "%s", record.problem);
    const cJSON *change;
    cJSON_ArrayForEach (change, changes)
        json_set(record.json, change->string,
                 cJSON_IsNull(change) ? NULL : cJSON_Duplicate(change, true));
    return registry_save(places, &record, err);
}

int registry_remove(const struct places *places, const char *id, struct error *err)
{
    autofree char *folder = registry_path(places, id, "");
    autofree char *file = registry_path(places, id, "record.json");
    /* The record goes first: whoever makes a new run lock meanwhile sees that, and clears up. */
    if (tree_remove(AT_FDCWD, file) < 0 ||
        (tree_remove(AT_FDCWD, folder) < 0 && errno != ENOTEMPTY && errno != ENOENT))
        return fail_errno(err, "cannot delete %s", folder);
    return 0;
}
