/* read, stat and ls. */
#include "project/fs/serve.h"

#include "base/files.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static void tell_of(const char *name, const char *place, const struct stat *info)
{
    autofree char *target = S_ISLNK(info->st_mode) ? file_link_text(AT_FDCWD, place) : NULL;
    int64_t seconds = MAX(MIN(info->st_mtim.tv_sec, INT64_MAX / 2000), INT64_MIN / 2000);
    fs_tell((struct fs_item){FS_EXISTS, info->st_mode, (uint64_t)info->st_size,
                             seconds * 1000 + info->st_mtim.tv_nsec / 1000000},
            name, place, target);
}

int fs_tell_entry(struct fs_call *call, const char *path)
{
    struct stat info;
    autofree char *place = lstat(path, &info) < 0 ? NULL : fs_locate(path, S_ISDIR(info.st_mode));
    if (!place)
        return fail_errno(&call->err, "cannot look at %s", path);
    tell_of(place[1] ? path_name(place) : "/", place, &info);
    return 0;
}

int fs_stat(struct fs_call *call)
{
    return fs_tell_entry(call, call->paths.items[0]);
}

int fs_read(struct fs_call *call)
{
    const char *path = call->paths.items[0];
    struct stat info;
    autoclose int fd = fs_open_file(path, &info, &call->err);
    if (fd < 0)
        return -1;
    autofree char *place = fs_locate(path, true);
    tell_of(path_name(path), place ? place : path, &info);
    uint64_t offset = call->request.offset, left = call->request.length, size = info.st_size;
    /* A file that grows, perhaps by this very output, still ends. Those in /proc have no size. */
    if (size && info.st_blocks)
        left = MIN(left, size - MIN(offset, size));
    if (left && offset && lseek(fd, (off_t)offset, SEEK_SET) < 0)
        return fail_errno(&call->err, "cannot read %s from that offset", path);
    autofree char *block = xalloc(FS_BLOCK);
    for (ssize_t n; left && (n = read(fd, block, MIN(left, FS_BLOCK))); left -= (uint64_t)n) {
        if (n < 0)
            return fail_errno(&call->err, "cannot read %s", path);
        fs_send(FS_DATA, block, (size_t)n);
    }
    return 0;
}

/* Its depth is bounded by PATH_MAX. Below the top, what is closed or has vanished is passed by. */
static int list_folder(struct fs_call *call, const char *folder, const char *prefix)
{
    autostrv struct strv names = {0};
    if (dir_list_at(AT_FDCWD, folder, FS_FOLDER_ENTRIES_MAX, &names) < 0)
        return *prefix && (errno == EACCES || errno == ENOENT)
                   ? 0
                   : fail_errno(&call->err, "cannot list %s", folder);
    strv_each (name, &names) {
        autofree char *place = path_join(folder, name);
        autofree char *shown = xformat("%s%s%s", prefix, *prefix ? "/" : "", name);
        struct stat info;
        if (lstat(place, &info) < 0) {
            if (errno == ENOENT || (*prefix && errno == EACCES))
                continue;
            return fail_errno(&call->err, "cannot look at %s", place);
        }
        tell_of(shown, place, &info);
        if (call->request.recursive && S_ISDIR(info.st_mode) && list_folder(call, place, shown) < 0)
            return -1;
    }
    return 0;
}

int fs_list(struct fs_call *call)
{
    const char *path = call->paths.items[0];
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISDIR(info.st_mode))
        return fs_tell_entry(call, path);
    autofree char *folder = fs_locate(path, true);
    return folder ? list_folder(call, folder, "") : fail_errno(&call->err, "cannot list %s", path);
}
