#include "project/fs/draft.h"

#include "base/io.h"
#include "base/path.h"
#include "project/fs/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

mode_t fs_draft_masked(mode_t mode)
{
    mode_t mask = umask(0);
    umask(mask);
    return mode & ~mask;
}

/* Whether a file can be put at `place`. As for a shell's `>`, an old one must be writable. */
static int check_place(const char *place)
{
    if (access(place, W_OK) == 0)
        return 0;
    if (errno != ENOENT)
        return -1;
    autofree char *folder = fs_nearest_folder(place);
    return access(folder, W_OK | X_OK);
}

bool fs_draft_must_overwrite(const char *place)
{
    autofree char *folder = path_parent(place);
    return fs_is_mount(place) || access(folder, W_OK) < 0;
}

int fs_draft_open(struct fs_draft *draft, const char *place)
{
    if (check_place(place) < 0)
        return -1;
    draft->place = place;
    draft->replaces = lstat(place, &draft->old) == 0;
    draft->in_place = draft->replaces && fs_draft_must_overwrite(place);
    if (!draft->in_place) {
        autofree char *folder = fs_nearest_folder(place);
        draft->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
        draft->is_beside = draft->fd >= 0;
        if (draft->is_beside || errno != EOPNOTSUPP)
            return draft->is_beside ? 0 : -1;
    }
    draft->fd = open("/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (draft->fd < 0)
        draft->fd = memfd_create("draft", MFD_CLOEXEC);
    return draft->fd < 0 ? -1 : 0;
}

int fs_draft_copy(int from, int to)
{
    autofree char *block = xalloc(FS_BLOCK);
    off_t at = 0;
    for (ssize_t n; (n = pread(from, block, FS_BLOCK, at)); at += n)
        if (n < 0 || io_write_all(to, block, (size_t)n) < 0)
            return -1;
    return ftruncate(to, at);
}

static int overwrite(const struct fs_draft *draft, uint64_t mode)
{
    struct stat info;
    autoclose int fd = open(draft->place, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(draft->fd, &info) < 0)
        return -1;
    /* A full disk shows before the first byte is lost. */
    if (info.st_size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, info.st_size) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return -1;
    if (mode != FS_UNSET && (mode_t)mode != (draft->old.st_mode & 07777) &&
        fchmod(fd, (mode_t)mode) < 0)
        return -1;
    return fs_draft_copy(draft->fd, fd);
}

int fs_draft_keep_group(int fd, gid_t group)
{
    /* A group that the box cannot name, or that is not the user's, cannot be kept. */
    return fchown(fd, (uid_t)-1, group) < 0 && errno == EDQUOT ? -1 : 0;
}

static int set_rights(const struct fs_draft *draft, int fd, uint64_t mode)
{
    if (draft->replaces && fs_draft_keep_group(fd, draft->old.st_gid) < 0)
        return -1;
    if (mode == FS_UNSET && draft->replaces)
        mode = draft->old.st_mode & 07777;
    return mode == FS_UNSET ? 0 : fchmod(fd, (mode_t)mode);
}

static int give_name(const struct fs_draft *draft, const char *name, uint64_t mode)
{
    if (draft->is_beside) {
        return set_rights(draft, draft->fd, mode) < 0
                   ? -1
                   : linkat(AT_FDCWD, fd_path(draft->fd).text, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    }
    autoclose int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            draft->replaces || mode != FS_UNSET ? 0600 : 0666);
    if (fd < 0 || fs_draft_copy(draft->fd, fd) < 0 || set_rights(draft, fd, mode) < 0)
        return -1;
    /* A network file system tells of a full disk only now. */
    return close(fd_take(&fd));
}

int fs_draft_commit(struct fs_draft *draft, uint64_t mode, struct strv *made)
{
    fs_hold_signals();
    if (draft->in_place)
        return overwrite(draft, mode);
    if (fs_make_parents(draft->place, made) < 0)
        return -1;
    if (draft->is_beside && !draft->replaces && give_name(draft, draft->place, mode) == 0)
        return 0;
    autofree char *passing = fs_passing_name(draft->place, false);
    if (give_name(draft, passing, mode) == 0 && rename(passing, draft->place) == 0)
        return 0;
    int saved = errno;
    unlink(passing);
    errno = saved;
    return -1;
}

void fs_draft_close(struct fs_draft *draft)
{
    fd_close(&draft->fd);
}
