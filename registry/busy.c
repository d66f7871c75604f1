/* A mark is a shared lock on one byte of the folder $BOX_HOME, so it leaves no file behind. The
 * byte's offset is, from its high bits down: the role, a hash of a path, whether the mark is for
 * that path or for one below it, and the process. */
#include "registry/busy.h"

#include "base/files.h"
#include "base/io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    PID_BITS = 22, /* the kernel's limit */
    HASH_BITS = 38,
    ROLE_SHIFT = PID_BITS + 1 + HASH_BITS,
    RETRY_US = 10000
};

static int64_t slot_of(enum busy_role role, const char *path, size_t len, bool is_below)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ (unsigned char)path[i]) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HASH_BITS);
    return (int64_t)((uint64_t)role << ROLE_SHIFT | (hash << 1 | is_below) << PID_BITS);
}

/* The root folder is the empty text before the first slash. */
static size_t length_of(const char *path)
{
    return path[1] ? strlen(path) : 0;
}

int busy_open(const struct places *places)
{
    return dir_ensure_trusted(places->state);
}

int busy_open_early(const struct places *places)
{
    return dir_open(AT_FDCWD, places->home);
}

int busy_open_existing(const struct places *places)
{
    int busy = dir_open(AT_FDCWD, places->state);
    return busy < 0 ? busy_open_early(places) : busy;
}

int busy_mark(int busy, enum busy_role role, const struct strv *paths)
{
    pid_t self = getpid();
    strv_each (path, paths) {
        for (size_t at = 0, len = length_of(path); at <= len; at++) {
            if (at < len && path[at] != '/')
                continue;
            struct flock mark = {
                .l_type = F_RDLCK, .l_start = slot_of(role, path, at, at < len) + self, .l_len = 1};
            if (fcntl(busy, F_OFD_SETLK, &mark) < 0)
                return -1;
        }
    }
    return 0;
}

void busy_clear(int busy, enum busy_role role)
{
    fcntl(busy, F_OFD_SETLK,
          &(struct flock){.l_type = F_UNLCK,
                          .l_start = (int64_t)role << ROLE_SHIFT,
                          .l_len = INT64_C(1) << ROLE_SHIFT});
}

static pid_t find_between(int busy, int64_t slot, pid_t first, pid_t end)
{
    struct flock probe = {.l_type = F_WRLCK, .l_start = slot + first, .l_len = end - first};
    if (first >= end || fcntl(busy, F_OFD_GETLK, &probe) < 0 || probe.l_type == F_UNLCK)
        return 0;
    return probe.l_start > slot ? (pid_t)(probe.l_start - slot) : 0;
}

static pid_t find_in(int busy, int64_t slot, pid_t except)
{
    pid_t found = find_between(busy, slot, 0, except);
    return found ? found : find_between(busy, slot, except + 1, 1 << PID_BITS);
}

pid_t busy_find(int busy, enum busy_role role, const struct strv *paths, pid_t except)
{
    strv_each (path, paths) {
        size_t len = length_of(path);
        pid_t found = find_in(busy, slot_of(role, path, len, true), except);
        for (size_t at = 0; at <= len && !found; at++)
            if (at == len || path[at] == '/')
                found = find_in(busy, slot_of(role, path, at, false), except);
        if (found)
            return found;
    }
    return 0;
}

pid_t busy_enter(int busy, enum busy_role role, const struct strv *paths, int patience_ms)
{
    for (int64_t start = io_clock_ms();;) {
        if (busy_mark(busy, role, paths) < 0)
            return -1;
        pid_t restore = busy_find(busy, BUSY_RESTORE, paths, 0);
        if (!restore)
            return 0;
        busy_clear(busy, role);
        if (patience_ms >= 0 && io_clock_ms() - start >= patience_ms)
            return restore;
        /* Two restores that give way to each other must not try again in step. */
        usleep(RETRY_US + (unsigned)getpid() % 7 * RETRY_US / 7);
    }
}
