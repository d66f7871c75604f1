/* Whole-tree operations of files.h. A box decides how deep its trees are, so depth is bounded. */
#include "base/files.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEPTH_MAX = 64,
    ENTRIES_MAX = 1 << 24
};

/* Opens a folder for emptying. Module caches, for one, make their folders read-only. */
static int open_writable(int dir, const char *name)
{
    autoclose int handle = file_open(dir, name, O_PATH | O_DIRECTORY, 0);
    if (handle < 0)
        return -1;
    chmod(fd_path(handle).text, 0700);
    return dir_open(handle, ".");
}

struct removal {
    int top;         /* folders past DEPTH_MAX move here, for the next pass */
    unsigned lifted; /* how many have */
};

static int lift(struct removal *job, int dir, const char *name)
{
    for (;;) {
        autofree char *fresh = xformat(".deep%u", job->lifted++);
        if (renameat(dir, name, job->top, fresh) == 0)
            return 0;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return -1;
    }
}

static int remove_entries(struct removal *job, int dir, int depth)
{
    autostrv struct strv names = {0};
    if (dir_list(dir, ENTRIES_MAX, &names) < 0)
        return -1;
    strv_each (name, &names) {
        if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
            continue;
        autoclose int child = errno == EISDIR ? open_writable(dir, name) : -1;
        if (child < 0)
            return -1;
        if (depth == DEPTH_MAX) {
            if (lift(job, dir, name) < 0)
                return -1;
        } else if (remove_entries(job, child, depth + 1) < 0 ||
                   unlinkat(dir, name, AT_REMOVEDIR) < 0) {
            return -1;
        }
    }
    return 0;
}

int tree_remove(int dir, const char *name)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    autoclose int top = errno == EISDIR ? open_writable(dir, name) : -1;
    if (top < 0)
        return -1;
    struct removal job = {.top = top};
    for (unsigned before = UINT32_MAX; before != job.lifted;) {
        before = job.lifted;
        if (remove_entries(&job, top, 0) < 0)
            return -1;
    }
    return unlinkat(dir, name, AT_REMOVEDIR);
}

/* What cannot be read, or lies too deep, counts as nothing. */
static int measure(int dir, const char *name, int depth, int64_t deadline, struct tree_usage *sum)
{
    struct stat info;
    if (io_clock_ms() > deadline) {
        errno = ETIMEDOUT;
        return -1;
    }
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    sum->bytes += (uint64_t)info.st_blocks * 512;
    sum->files += S_ISREG(info.st_mode);
    if (!S_ISDIR(info.st_mode) || depth == DEPTH_MAX)
        return 0;
    autoclose int child = dir_open(dir, name);
    autostrv struct strv names = {0};
    if (child < 0 || dir_list(child, ENTRIES_MAX, &names) < 0)
        return 0;
    strv_each (entry, &names)
        if (measure(child, entry, depth + 1, deadline, sum) < 0)
            return -1;
    return 0;
}

int tree_measure(int dir, const char *name, int64_t deadline, struct tree_usage *usage)
{
    struct tree_usage sum = *usage;
    if (measure(dir, name, 0, deadline, &sum) < 0)
        return -1;
    *usage = sum;
    return 0;
}
