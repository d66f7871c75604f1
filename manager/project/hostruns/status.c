#include "project/hostruns/status.h"

enum {
    /* The resolution of the coarsest file system among those that keep no fractions of a second. */
    COARSEST_RESOLUTION_SECONDS = 2
};

static bool is_safely_in_the_past(struct timespec ctime)
{
    if (ctime.tv_nsec == 0)
        ctime.tv_sec += COARSEST_RESOLUTION_SECONDS;

    /* The kernel stamps files with the coarse clock. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);

    if (ctime.tv_sec != now.tv_sec)
        return ctime.tv_sec < now.tv_sec;
    return ctime.tv_nsec < now.tv_nsec;
}

struct entry hostruns_entry_from_stat(const char *path, const struct stat *info)
{
    struct entry entry = {
        .path = path,
        .mode = info->st_mode & (S_IFMT | ALLPERMS),
        .inode = info->st_ino,
        .mtime = info->st_mtim,
        .ctime = info->st_ctim,
    };

    if (!S_ISDIR(info->st_mode))
        entry.size = (uint64_t)info->st_size;
    if (!is_safely_in_the_past(info->st_ctim))
        entry.flags = ENTRY_RACY;
    return entry;
}

bool hostruns_entry_is_unchanged(const struct entry *known, const struct entry *now)
{
    if (!known || known->flags != 0)
        return false;
    if (known->mode != now->mode || known->inode != now->inode || known->size != now->size)
        return false;

    return known->ctime.tv_sec == now->ctime.tv_sec && known->ctime.tv_nsec == now->ctime.tv_nsec;
}

bool hostruns_entry_is_special(const struct entry *entry)
{
    return !S_ISREG(entry->mode) && !S_ISDIR(entry->mode) && !S_ISLNK(entry->mode);
}
