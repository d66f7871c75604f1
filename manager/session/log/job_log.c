#include "session/log/job_log.h"

#include "base/files.h"
#include "base/io.h"
#include "base/text.h"
#include "registry/registry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RECORD_MAX = 1 << 20,
    FILES_MAX = 1 << 16
};

int job_log_folder(const struct places *places, const char *box_id, bool create)
{
    autofree char *path = registry_path(places, box_id, "logs");
    return create ? dir_ensure_trusted(path) : dir_open(AT_FDCWD, path);
}

char *job_log_name(int64_t job, const char *suffix)
{
    return xformat("%" PRId64 ".%s", job, suffix);
}

static cJSON *load_any(int folder, int64_t job)
{
    autofree char *name = job_log_name(job, "json");
    autobuf struct buf text = {0};
    struct error unused;
    if (file_read(folder, name, RECORD_MAX, &text) < 0)
        return NULL;
    return json_parse(buf_text(&text), text.len, &unused);
}

int job_log_refuse_newer(const struct places *places, const char *box_id, struct error *err)
{
    autoclose int folder = job_log_folder(places, box_id, false);
    autostrv struct strv names = {0};
    if (folder >= 0)
        dir_list(folder, FILES_MAX, &names);
    strv_each (name, &names) {
        autojson cJSON *record =
            text_ends(name, ".json") ? load_any(folder, strtoll(name, NULL, 10)) : NULL;
        if (json_int(record, "version", 0) > JOB_LOG_VERSION)
            return fail(err, "a newer box wrote the records of this box's jobs; upgrade box");
    }
    return 0;
}

cJSON *job_log_load(int folder, int64_t job)
{
    autojson cJSON *record = load_any(folder, job);
    if (json_int(record, "version", 0) != JOB_LOG_VERSION)
        return NULL;
    json_set(record, "version", NULL);
    return TAKE(record);
}

static int by_number(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

cJSON *job_log_list(int folder)
{
    cJSON *records = cJSON_CreateArray();
    autostrv struct strv names = {0};
    if (folder >= 0 && dir_list(folder, FILES_MAX, &names) == 0 && names.count)
        qsort(names.items, names.count, sizeof(*names.items), by_number);
    strv_each (name, &names) {
        cJSON *record =
            text_ends(name, ".json") ? job_log_load(folder, strtoll(name, NULL, 10)) : NULL;
        if (record)
            cJSON_AddItemToArray(records, record);
    }
    return records;
}

int job_log_save(int folder, const cJSON *record)
{
    autojson cJSON *stored = cJSON_Duplicate(record, true);
    json_set_int(stored, "version", JOB_LOG_VERSION);
    autofree char *name = job_log_name(json_int(record, "id", 0), "json");
    autofree char *text = json_print(stored, false);
    return file_replace(folder, name, text, strlen(text), false);
}

void job_log_remove(int folder, int64_t job)
{
    static const char *const suffixes[] = {"cut", "old", "log", "json"};
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        autofree char *name = job_log_name(job, suffixes[i]);
        unlinkat(folder, name, 0);
    }
}

void job_log_prune(int folder, int64_t latest)
{
    autojson cJSON *records = job_log_list(folder);
    for (;;) {
        cJSON *record, *oldest = NULL;
        int ended = 1;
        cJSON_ArrayForEach (record, records) {
            if (text_is(json_string(record, "state", ""), "running") ||
                json_int(record, "id", 0) == latest)
                continue;
            ended++;
            if (!oldest || json_int(record, "ended", 0) < json_int(oldest, "ended", 0))
                oldest = record;
        }
        if (ended <= JOB_LOG_JOBS_KEPT)
            return;
        job_log_remove(folder, json_int(oldest, "id", 0));
        cJSON_Delete(cJSON_DetachItemViaPointer(records, oldest));
    }
}

bool job_log_is_cut(int folder, int64_t job)
{
    autofree char *name = job_log_name(job, "cut");
    return faccessat(folder, name, F_OK, 0) == 0;
}

void job_log_write(int folder, int64_t job, int *file, const char *bytes, size_t len)
{
    bool full = *file >= 0 && (uint64_t)lseek(*file, 0, SEEK_CUR) + len > JOB_LOG_PART_MAX;
    if (*file < 0 || full) {
        autofree char *name = job_log_name(job, "log"), *older = job_log_name(job, "old");
        autofree char *cut = job_log_name(job, "cut");
        if (full && faccessat(folder, older, F_OK, 0) == 0)
            file_replace(folder, cut, "", 0, false);
        if (full)
            renameat(folder, name, folder, older);
        fd_close(file);
        *file = file_open(folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    }
    io_write_all(*file, bytes, len);
}

void job_log_read_on(int logs, const char *name, const char *older_name, int *file,
                     struct buf *text)
{
    autoclose int newest = file_open(logs, name, O_RDONLY, 0);
    struct stat ours = {0}, theirs = {0};
    if (*file >= 0 && fstat(*file, &ours) == 0)
        io_read_all(*file, 2 * JOB_LOG_PART_MAX, text);
    if (newest < 0 || fstat(newest, &theirs) < 0 || theirs.st_ino == ours.st_ino)
        return;
    autoclose int older = file_open(logs, older_name, O_RDONLY, 0);
    struct stat between;
    if (older >= 0 && fstat(older, &between) == 0 && between.st_ino != ours.st_ino &&
        between.st_ino != theirs.st_ino)
        io_read_all(older, 2 * JOB_LOG_PART_MAX, text);
    fd_close(file);
    *file = fd_take(&newest);
    io_read_all(*file, 2 * JOB_LOG_PART_MAX, text);
}
