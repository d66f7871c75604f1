/* A mark is a shared fcntl(2) lock on one byte of the directory $BOX_HOME, so it needs no file. The
 * byte's offset holds, from its high bits down:
 *
 *     role | hash of a path | reach | pid
 *
 * The offsets that differ only in the pid form a "slot". To mark /a/b, a process locks its byte in
 * three slots: "" (the root) and "/a" with REACH_BELOW, and "/a/b" with REACH_EXACT. */
#include "registry/busy.h"

#include "base/files.h"
#include "base/io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    PID_BITS = 22, /* the kernel's limit */
    HASH_BITS = 38,
    REACH_SHIFT = PID_BITS,
    HASH_SHIFT = REACH_SHIFT + 1,
    ROLE_SHIFT = HASH_SHIFT + HASH_BITS,
};

enum {
    RETRY_US = 10000,
    JITTER_STEPS = 7
};

enum reach {
    REACH_EXACT, /* this path is marked */
    REACH_BELOW  /* a path somewhere below this one is marked */
};

#define FNV_OFFSET_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* FNV-1a, mixed once more and cut to HASH_BITS. All running releases of box must agree on it. */
static uint64_t hash_path(const char *path, size_t len)
{
    uint64_t hash = FNV_OFFSET_BASIS;

    for (size_t i = 0; i < len; i++)
        hash = (hash ^ (unsigned char)path[i]) * FNV_PRIME;

    hash = (hash ^ (hash >> 32)) * GOLDEN_RATIO;
    return hash >> (64 - HASH_BITS);
}

/* Returns the first offset of the slot for the first `len` bytes of `path`. */
static int64_t slot_of(enum busy_role role, const char *path, size_t len, enum reach reach)
{
    uint64_t offset = (uint64_t)role << ROLE_SHIFT;

    offset |= hash_path(path, len) << HASH_SHIFT;
    offset |= (uint64_t)reach << REACH_SHIFT;
    return (int64_t)offset;
}

/* The root counts as "", so that every ancestor of a path is the text before one of its slashes. */
static size_t path_length(const char *path)
{
    if (path[1] == '\0')
        return 0;
    return strlen(path);
}

int busy_open(const struct places *places)
{
    return dir_ensure_trusted(places->state);
}

int busy_open_home(const struct places *places)
{
    return dir_open(AT_FDCWD, places->home);
}

int busy_open_existing(const struct places *places)
{
    int busy = dir_open(AT_FDCWD, places->state);
    if (busy >= 0)
        return busy;

    return busy_open_home(places);
}

static int lock_byte(int busy, int64_t offset)
{
    struct flock mark = {.l_type = F_RDLCK, .l_start = offset, .l_len = 1};

    return fcntl(busy, F_OFD_SETLK, &mark);
}

int busy_mark(int busy, enum busy_role role, const struct strv *paths)
{
    pid_t self = getpid();

    strv_each (path, paths) {
        size_t len = path_length(path);

        for (size_t end = 0; end < len; end++) {
            if (path[end] != '/')
                continue;
            if (lock_byte(busy, slot_of(role, path, end, REACH_BELOW) + self) < 0)
                return -1;
        }

        if (lock_byte(busy, slot_of(role, path, len, REACH_EXACT) + self) < 0)
            return -1;
    }
    return 0;
}

void busy_clear(int busy, enum busy_role role)
{
    struct flock all_of_role = {
        .l_type = F_UNLCK,
        .l_start = (int64_t)role << ROLE_SHIFT,
        .l_len = INT64_C(1) << ROLE_SHIFT,
    };

    fcntl(busy, F_OFD_SETLK, &all_of_role);
}

/* Returns a pid from `first` up to, but without, `end` that has a mark in the slot; or else 0. */
static pid_t find_in_range(int busy, int64_t slot, pid_t first, pid_t end)
{
    if (first >= end)
        return 0;

    /* The kernel answers with a lock that would conflict with this one. */
    struct flock probe = {.l_type = F_WRLCK, .l_start = slot + first, .l_len = end - first};
    if (fcntl(busy, F_OFD_GETLK, &probe) < 0)
        return 0;
    if (probe.l_type == F_UNLCK || probe.l_start <= slot)
        return 0;

    return (pid_t)(probe.l_start - slot);
}

static pid_t find_in_slot(int busy, int64_t slot, pid_t except)
{
    pid_t found = find_in_range(busy, slot, 0, except);
    if (found)
        return found;

    return find_in_range(busy, slot, except + 1, 1 << PID_BITS);
}

static pid_t find_overlap(int busy, enum busy_role role, const char *path, pid_t except)
{
    size_t len = path_length(path);

    /* Is something below the path marked? */
    pid_t found = find_in_slot(busy, slot_of(role, path, len, REACH_BELOW), except);
    if (found)
        return found;

    /* Is one of its ancestors marked? */
    for (size_t end = 0; end < len; end++) {
        if (path[end] != '/')
            continue;

        found = find_in_slot(busy, slot_of(role, path, end, REACH_EXACT), except);
        if (found)
            return found;
    }

    /* Is the path itself marked? */
    return find_in_slot(busy, slot_of(role, path, len, REACH_EXACT), except);
}

pid_t busy_find(int busy, enum busy_role role, const struct strv *paths, pid_t except)
{
    strv_each (path, paths) {
        pid_t found = find_overlap(busy, role, path, except);
        if (found)
            return found;
    }
    return 0;
}

pid_t busy_enter(int busy, enum busy_role role, const struct strv *paths, int patience_ms)
{
    int64_t start = io_clock_ms();

    for (;;) {
        /* Mark first and look second, or two that begin at once could miss each other. */
        if (busy_mark(busy, role, paths) < 0)
            return -1;
        pid_t restore = busy_find(busy, BUSY_RESTORE, paths, 0);
        if (!restore)
            return 0;

        busy_clear(busy, role);
        if (patience_ms >= 0 && io_clock_ms() - start >= patience_ms)
            return restore;

        /* Two restores that give way to each other must not try again at the same moment. */
        unsigned jitter_us = ((unsigned)getpid() % JITTER_STEPS) * RETRY_US / JITTER_STEPS;
        usleep(RETRY_US + jitter_us);
    }
}
