/* Opening what a scan finds: at any depth, without links, and whatever its mode. */
#include "project/snapshot/scan_parts.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int scan_open_folder(int from, const char *path, int flags)
{
    autoclose int reached = -1;
    for (size_t left = strlen(path); left >= PATH_MAX;) {
        const char *end = memrchr(path, '/', PATH_MAX);
        size_t len = end ? (size_t)(end - path) : left;
        autofree char *part = xstrndup(path, len);
        int next = file_open(from, part, O_PATH | O_DIRECTORY, 0);
        fd_close(&reached);
        if (next < 0)
            return -1;
        from = reached = next;
        path += len + 1;
        left -= len + 1;
    }
    return file_open(from, *path ? path : ".", flags | O_DIRECTORY, 0);
}

int scan_open_parent(const char *project, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : *path ? path : ".";
    autofree char *parent = xstrndup(path, slash == path ? 1 : slash ? (size_t)(slash - path) : 0);
    autofree char *whole = *path == '/' ? TAKE(parent) : xformat("%s/%s", project, parent);
    int fd = scan_open_folder(AT_FDCWD, whole, O_RDONLY);
    return fd < 0 && errno == EACCES ? scan_open_folder(AT_FDCWD, whole, O_PATH) : fd;
}

/* Only where the old mode can be put back: chmod drops the setgid bit of another's group. */
static bool unlock(int fd, mode_t kind, mode_t needed, mode_t *before)
{
    struct stat info;
    if (fstat(fd, &info) < 0 || (info.st_mode & S_IFMT) != kind || info.st_uid != geteuid() ||
        (info.st_mode & needed) == needed ||
        ((info.st_mode & S_ISGID) && info.st_gid != getegid() && !group_member(info.st_gid)))
        return false;
    *before = info.st_mode & ALLPERMS;
    return chmod(fd_path(fd).text, *before | needed) == 0;
}

static int open_handle(const struct scan *scan, int from, const char *name)
{
    /* Even "." cannot be looked up in a folder that is locked. */
    return *name ? scan_open_folder(from, name, O_PATH) : fcntl(scan->project, F_DUPFD_CLOEXEC, 3);
}

int scan_enter(struct scan *scan, int from, const char *name, const char *path, mode_t mode)
{
    const mode_t needed = S_IRUSR | S_IXUSR;
    if (!scan->request->may_unlock || (mode & needed) == needed || geteuid() == 0)
        return scan_open_folder(from, name, O_RDONLY);
    autoclose int handle = open_handle(scan, from, name);
    if (handle < 0)
        return -1;
    pthread_mutex_lock(&scan->lock);
    if (unlock(handle, S_IFDIR, needed, &mode)) {
        size_t count = scan->unlocked_count++;
        if ((count & (count - 1)) == 0)
            scan->unlocked = xresize(scan->unlocked, 2 * count + 1, sizeof(*scan->unlocked));
        scan->unlocked[count] = (struct unlocked){xstrdup(path), mode};
    }
    pthread_mutex_unlock(&scan->lock);
    return dir_open(handle, ".");
}

void scan_lock_again(struct scan *scan)
{
    while (scan->unlocked_count) {
        struct unlocked *folder = &scan->unlocked[--scan->unlocked_count];
        autoclose int handle = open_handle(scan, scan->project, folder->path);
        if (handle >= 0)
            chmod(fd_path(handle).text, folder->mode);
        free(folder->path);
    }
    mem_free(&scan->unlocked);
}

int scan_open_file(struct scan *scan, int folder, const char *name)
{
    int fd = file_open(folder, name, O_RDONLY, 0);
    if (fd >= 0 || errno != EACCES || !scan->request->may_unlock)
        return fd;
    autoclose int handle = file_open(folder, name, O_PATH, 0);
    mode_t before;
    /* Another thread may be at another name of the same file. */
    pthread_mutex_lock(&scan->lock);
    if (unlock(handle, S_IFREG, S_IRUSR, &before)) {
        fd = open(fd_path(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        chmod(fd_path(handle).text, before);
    }
    pthread_mutex_unlock(&scan->lock);
    errno = EACCES;
    return fd;
}
