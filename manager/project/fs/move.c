/* mv. A box has many mounts, and between two of them it has to copy. */
#include "project/fs/serve.h"

#include "base/files.h"
#include "base/path.h"
#include "project/fs/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int copy_tree(const char *from, const char *to);

static int copy_file(const char *from, const char *to)
{
    autoclose int source = file_open(AT_FDCWD, from, O_RDONLY, 0);
    autoclose int copy =
        source < 0 ? -1 : file_open(AT_FDCWD, to, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return copy < 0 ? -1 : fs_draft_copy(source, copy);
}

static int copy_folder(const char *from, const char *to)
{
    autostrv struct strv names = {0};
    autoclose int dir = dir_open(AT_FDCWD, from);
    if (dir < 0 || dir_list(dir, FS_FOLDER_ENTRIES_MAX, &names) < 0 || mkdir(to, 0700) < 0)
        return -1;
    fd_close(&dir);
    strv_each (name, &names) {
        autofree char *source = path_join(from, name), *copy = path_join(to, name);
        if (copy_tree(source, copy) < 0)
            return -1;
    }
    return 0;
}

static int copy_tree(const char *from, const char *to)
{
    struct stat info;
    if (lstat(from, &info) < 0)
        return -1;
    if (fs_is_mount(from)) {
        errno = EBUSY;
        return -1;
    }
    autofree char *target = S_ISLNK(info.st_mode) ? file_link_text(AT_FDCWD, from) : NULL;
    int made = target                  ? symlink(target, to)
               : S_ISDIR(info.st_mode) ? copy_folder(from, to)
               : S_ISREG(info.st_mode) ? copy_file(from, to)
                                       : mknod(to, info.st_mode, info.st_rdev);
    if (made < 0 || (!target && chmod(to, info.st_mode & 07777) < 0))
        return -1;
    return utimensat(AT_FDCWD, to, (struct timespec[]){info.st_atim, info.st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}

/* The original goes only when the copy is whole and has its name. */
static int move_by_copy(const char *from, const char *to, bool force)
{
    autofree char *folder = path_parent(from), *passing = fs_passing_name(to, false);
    if (access(folder, W_OK) < 0)
        return -1;
    fs_hold_signals();
    if (copy_tree(from, passing) < 0 || fs_rename(passing, to, force) < 0) {
        int saved = errno;
        tree_remove(AT_FDCWD, passing);
        errno = saved;
        return -1;
    }
    return tree_remove(AT_FDCWD, from);
}

/* The project has two names in a box, which rename(2) takes for two file systems. */
static bool lies_within(const char *place, const struct stat *source)
{
    struct stat info;
    autofree char *at = xstrdup(place);
    while (at[1]) {
        if (lstat(at, &info) == 0 && info.st_dev == source->st_dev && info.st_ino == source->st_ino)
            return true;
        autofree char *below = at;
        at = path_parent(below);
    }
    return false;
}

int fs_move(struct fs_call *call)
{
    const char *old = call->paths.items[0], *new = call->paths.items[1];
    autofree char *from = fs_locate(old, false), *to = from ? fs_locate(new, false) : NULL;
    autostrv struct strv made = {0};
    struct stat source, existing;
    bool force = call->request.force;
    if (!to || lstat(from, &source) < 0)
        return fail_errno(&call->err, "cannot move %s to %s", old, new);
    if (!force && lstat(to, &existing) == 0)
        return fs_fail(&call->err, EEXIST, "cannot move %s: %s exists; %s", old, new,
                       S_ISDIR(existing.st_mode) ? "give the whole new name" : "-f replaces it");
    if (lies_within(to, &source))
        return fs_fail(&call->err, EINVAL, "cannot move %s to %s, which is itself or lies in it",
                       old, new);
    if (fs_make_parents(to, &made) < 0 ||
        (fs_rename(from, to, force) < 0 && (errno != EXDEV || move_by_copy(from, to, force) < 0))) {
        fs_unmake(&made);
        return fail_errno(&call->err, "cannot move %s to %s", old, new);
    }
    return fs_tell_entry(call, to);
}
