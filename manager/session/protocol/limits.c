#include "session/protocol/limits.h"

#include "base/files.h"
#include "base/text.h"

#include <string.h>

enum {
    MOUNTINFO_SIZE_MAX = 32 << 20,

    /* Fields of a line in proc_pid_mountinfo(5), from 0. */
    MOUNTINFO_DEVICE = 2,
    MOUNTINFO_MOUNT_POINT = 4,
};

static const struct {
    const char *key;
    const char *phrase;
} limit_names[] = {
    [LIMIT_TIMEOUT] = {"timeout", "its time limit"},
    [LIMIT_CPU] = {"cpu_seconds", "its limit of processor time"},
    [LIMIT_MEMORY] = {"memory_mb", "its memory limit"},
    [LIMIT_PIDS] = {"pids", "its limit of processes"},
};

const char *limits_key(int limit)
{
    if (limit <= LIMIT_NONE || (size_t)limit >= COUNT(limit_names))
        return NULL;
    return limit_names[limit].key;
}

enum job_limit limits_by_key(const char *key)
{
    if (!key)
        return LIMIT_NONE;

    for (size_t limit = LIMIT_NONE + 1; limit < COUNT(limit_names); limit++) {
        if (text_is(key, limit_names[limit].key))
            return (enum job_limit)limit;
    }
    return LIMIT_NONE;
}

const char *limits_phrase(int limit)
{
    return limit_names[limit].phrase;
}

static void add_if_tmpfs(const char *line, struct strv *devices, struct strv *paths)
{
    /* The type of the file system follows a lone hyphen. */
    if (!strstr(line, " - tmpfs "))
        return;

    autostrv struct strv fields = {0};
    strv_split(&fields, line, ' ');
    if (fields.count <= MOUNTINFO_MOUNT_POINT)
        return;

    const char *device = fields.items[MOUNTINFO_DEVICE];
    if (strv_has(devices, device))
        return;

    strv_add(devices, device);
    strv_add(paths, fields.items[MOUNTINFO_MOUNT_POINT]);
}

void limits_list_tmpfs(struct strv *devices, struct strv *paths)
{
    autobuf struct buf mountinfo = {0};
    file_read_trusted("/proc/self/mountinfo", MOUNTINFO_SIZE_MAX, &mountinfo);

    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&mountinfo), '\n');
    strv_each (line, &lines)
        add_if_tmpfs(line, devices, paths);
}
