/* The operations that change nothing: read, stat and ls. */
#include "project/fs/operations.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "project/fs/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MS_PER_SECOND = 1000,
    NS_PER_MS = 1000 * 1000,
};

/* A file can have any date, so this clamps it well short of an overflow. */
static int64_t to_milliseconds(struct timespec time)
{
    const int64_t divisor = 2 * MS_PER_SECOND;

    int64_t seconds = MIN(time.tv_sec, INT64_MAX / divisor);
    seconds = MAX(seconds, INT64_MIN / divisor);
    return seconds * MS_PER_SECOND + time.tv_nsec / NS_PER_MS;
}

static void send_entry(const char *name, const char *path, const struct stat *info)
{
    autofree char *link_target = NULL;
    if (S_ISLNK(info->st_mode))
        link_target = file_link_text(AT_FDCWD, path);

    struct fs_item item = {
        .event = FS_EXISTS,
        .mode = info->st_mode,
        .size = (uint64_t)info->st_size,
        .mtime_ms = to_milliseconds(info->st_mtim),
    };
    fs_send_item(item, name, path, link_target);
}

int fs_report_entry(struct fs_call *call, const char *path)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return fail_errno(&call->err, "cannot look at %s", path);

    /* With a trailing slash, lstat has followed a link to a directory. */
    autofree char *resolved = fs_resolve(path, S_ISDIR(info.st_mode));
    if (!resolved)
        return fail_errno(&call->err, "cannot look at %s", path);

    const char *name = text_is(resolved, "/") ? "/" : path_name(resolved);
    send_entry(name, resolved, &info);
    return 0;
}

int fs_stat(struct fs_call *call)
{
    return fs_report_entry(call, call->paths.items[0]);
}

/* How many bytes to send at most. */
static uint64_t read_limit(const struct fs_request *request, const struct stat *info)
{
    /* Files in /proc and /sys do not give their true size, so they are read to their end. */
    if (info->st_size == 0 || info->st_blocks == 0)
        return request->length;

    /* Stop at the present size. The file may be growing, perhaps by this very output. */
    uint64_t size = (uint64_t)info->st_size;
    if (request->offset >= size)
        return 0;
    return MIN(request->length, size - request->offset);
}

int fs_read(struct fs_call *call)
{
    const char *path = call->paths.items[0];

    struct stat info;
    autoclose int fd = fs_open_regular_file(path, &info, &call->err);
    if (fd < 0)
        return -1;

    autofree char *resolved = fs_resolve(path, true);
    send_entry(path_name(path), resolved ? resolved : path, &info);

    uint64_t remaining = read_limit(&call->request, &info);
    if (remaining > 0 && call->request.offset > 0) {
        if (lseek(fd, (off_t)call->request.offset, SEEK_SET) < 0)
            return fail_errno(&call->err, "cannot read %s from that offset", path);
    }

    autofree char *block = xalloc(FS_BLOCK);
    while (remaining > 0) {
        ssize_t len = read(fd, block, MIN(remaining, FS_BLOCK));
        if (len < 0)
            return fail_errno(&call->err, "cannot read %s", path);
        if (len == 0)
            break;

        fs_send(FS_DATA, block, (size_t)len);
        remaining -= (uint64_t)len;
    }
    return 0;
}

static int list_visit(struct tree_entry *entry, void *context)
{
    const struct fs_call *call = context;

    if (entry->depth == 0)
        return TREE_CONTINUE;

    send_entry(entry->relative, entry->path, &entry->info);
    return call->request.recursive ? TREE_CONTINUE : TREE_SKIP;
}

/* The listing passes over entries that have vanished, and subdirectories that it may not read. Any
 * problem with the directory that was asked for is an error. */
static int list_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    struct fs_call *call = context;

    if (entry->depth == 0)
        return fail_errno(&call->err, "cannot list %s", entry->path);
    if (errno == ENOENT)
        return TREE_CONTINUE;

    if (problem != TREE_CANNOT_STAT) {
        if (errno == EACCES)
            return TREE_CONTINUE;
        return fail_errno(&call->err, "cannot list %s", entry->path);
    }

    /* Here it is the entry's parent that denies access. */
    if (errno == EACCES && entry->parent->depth > 0)
        return TREE_CONTINUE;
    return fail_errno(&call->err, "cannot look at %s", entry->path);
}

int fs_list(struct fs_call *call)
{
    static const struct tree_visitor visitor = {
        .visit = list_visit,
        .on_problem = list_problem,
        .max_depth = PATH_MAX,
        .max_entries = FS_DIRECTORY_ENTRIES_MAX,
        .by_path = true,
    };
    const char *path = call->paths.items[0];

    /* Like ls(1), describe anything that is not a directory itself. */
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISDIR(info.st_mode))
        return fs_report_entry(call, path);

    autofree char *directory = fs_resolve(path, true);
    if (!directory)
        return fail_errno(&call->err, "cannot list %s", path);
    return tree_walk(AT_FDCWD, directory, &visitor, call);
}
