/* Where a path leads, and what is there. */
#include "project/fs/serve.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

char *fs_locate(const char *path, bool follow)
{
    if (strlen(path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    autofree char *here = *path == '/' ? xstrdup("") : getcwd(NULL, 0);
    if (!here)
        return NULL;
    autofree char *whole = xformat("%s/%s", here, path);
    for (size_t len = strlen(whole); len > 1 && whole[len - 1] == '/';)
        whole[--len] = '\0';
    char *name = strrchr(whole, '/') + 1;
    follow |= !*name || text_is(name, ".") || text_is(name, "..");
    autofree char *start = xstrndup(whole, follow ? strlen(whole) : (size_t)(name - whole));
    autofree char *resolved = path_resolve(start, NULL);
    errno = ELOOP;
    return follow || !resolved ? TAKE(resolved) : path_join(resolved, name);
}

char *fs_nearest_folder(const char *place)
{
    char *folder = path_parent(place);
    while (access(folder, F_OK) < 0 && errno == ENOENT && !text_is(folder, "/")) {
        autofree char *missing = folder;
        folder = path_parent(missing);
    }
    return folder;
}

int fs_make_parents(const char *place, struct strv *made)
{
    autofree char *existing = fs_nearest_folder(place);
    for (const char *end = place + strlen(existing); *end && (end = strchr(end + 1, '/'));) {
        autofree char *folder = xstrndup(place, (size_t)(end - place));
        if (mkdir(folder, 0777) == 0)
            strv_add(made, folder);
        else if (errno != EEXIST)
            return -1;
    }
    return 0;
}

void fs_unmake(const struct strv *made)
{
    int saved = errno;
    for (size_t i = made->count; i-- > 0;)
        rmdir(made->items[i]);
    errno = saved;
}

int fs_rename(const char *from, const char *to, bool replace)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, replace ? 0 : RENAME_NOREPLACE) == 0)
        return 0;
    /* Not every file system has the flag; the caller has looked. */
    return errno == EINVAL ? rename(from, to) : -1;
}

bool fs_is_mount(const char *place)
{
    struct statx info;
    return statx(AT_FDCWD, place, AT_SYMLINK_NOFOLLOW, 0, &info) == 0 &&
           (info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

int fs_require_file(mode_t mode, const char *verb, const char *path, struct error *err)
{
    if (S_ISREG(mode))
        return 0;
    if (S_ISDIR(mode))
        return fs_fail(err, EISDIR, "cannot %s %s: it is a folder", verb, path);
    /* A device is what masks a file. */
    autofree char *place = S_ISCHR(mode) ? fs_locate(path, true) : NULL;
    if (place && !path_within(place, "/dev") && fs_is_mount(place))
        return fs_fail(err, EACCES, "cannot %s %s: the box's policy hides it; see `box explain`",
                       verb, path);
    return fs_fail(err, EINVAL, "cannot %s %s: it is a %s, not a file; use `box exec`", verb, path,
                   S_ISFIFO(mode)   ? "FIFO"
                   : S_ISSOCK(mode) ? "socket"
                                    : "device");
}

int fs_open_file(const char *path, struct stat *info, struct error *err)
{
    /* Merely opening a FIFO would wake its writer. */
    if (stat(path, info) < 0)
        return fail_errno(err, "cannot read %s", path);
    if (fs_require_file(info->st_mode, "read", path, err) < 0)
        return -1;
    autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, info) < 0)
        return fail_errno(err, "cannot read %s", path);
    /* cppcheck-suppress resourceLeak ; autoclose closes it */
    return fs_require_file(info->st_mode, "read", path, err) < 0 ? -1 : fd_take(&fd);
}
