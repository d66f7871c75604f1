#include "session/protocol/limits.h"

#include "base/files.h"
#include "base/text.h"

#include <string.h>

enum {
    MOUNT_TABLE_MAX = 32 << 20
};

static const struct {
    const char *key, *phrase;
} names[] = {
    [LIMIT_TIMEOUT] = {"timeout", "its time limit"},
    [LIMIT_CPU] = {"cpu_seconds", "its limit of processor time"},
    [LIMIT_MEMORY] = {"memory_mb", "its memory limit"},
    [LIMIT_PIDS] = {"pids", "its limit of processes"},
};

const char *limits_key(int limit)
{
    return limit > 0 && (size_t)limit < COUNT(names) ? names[limit].key : NULL;
}

enum job_limit limits_by_key(const char *key)
{
    for (int limit = LIMIT_NONE + 1; key && limits_key(limit); limit++)
        if (text_is(key, limits_key(limit)))
            return limit;
    return LIMIT_NONE;
}

const char *limits_phrase(int limit)
{
    return names[limit].phrase;
}

void limits_list_tmpfs(struct strv *devices, struct strv *paths)
{
    enum {
        DEVICE = 2,
        MOUNT_POINT = 4
    }; /* fields of proc_pid_mountinfo(5) */
    autobuf struct buf table = {0};
    autostrv struct strv lines = {0};
    file_read_trusted("/proc/self/mountinfo", MOUNT_TABLE_MAX, &table);
    strv_split(&lines, buf_text(&table), '\n');
    strv_each (line, &lines) {
        autostrv struct strv fields = {0};
        if (strstr(line, " - tmpfs "))
            strv_split(&fields, line, ' ');
        if (fields.count <= MOUNT_POINT || strv_has(devices, fields.items[DEVICE]))
            continue;
        strv_add(devices, fields.items[DEVICE]);
        strv_add(paths, fields.items[MOUNT_POINT]);
    }
}
