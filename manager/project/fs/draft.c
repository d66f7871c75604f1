#include "project/fs/draft.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "project/fs/call.h"
#include "project/fs/paths.h"
#include "project/fs/temp_names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

bool fs_draft_must_overwrite(const char *path)
{
    if (fs_is_mount_point(path))
        return true;

    autofree char *directory = path_parent(path);
    return access(directory, W_OK) < 0;
}

int fs_copy_contents(int from, int to)
{
    autofree char *block = xalloc(FS_BLOCK);
    off_t copied = 0;

    for (;;) {
        ssize_t len = pread(from, block, FS_BLOCK, copied);
        if (len < 0)
            return -1;
        if (len == 0)
            return ftruncate(to, copied);

        if (io_write_all(to, block, (size_t)len) < 0)
            return -1;
        copied += len;
    }
}

int fs_keep_group(int fd, gid_t group)
{
    if (fchown(fd, (uid_t)-1, group) == 0)
        return 0;

    /* A group that the box cannot name, or that is not the user's, cannot be kept. That is no
     * error, but a group that is over its quota is one. */
    return errno == EDQUOT ? -1 : 0;
}

/* As for a shell's `>`, an existing file must be writable, although it will be replaced. */
static int check_writable(const char *path)
{
    if (access(path, W_OK) == 0)
        return 0;
    if (errno != ENOENT)
        return -1;

    autofree char *ancestor = fs_existing_ancestor(path);
    return access(ancestor, W_OK | X_OK);
}

static int open_unnamed_file(const char *directory)
{
    return open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
}

int fs_draft_open(struct fs_draft *draft, const char *path)
{
    if (check_writable(path) < 0)
        return -1;

    draft->path = path;
    draft->target_exists = lstat(path, &draft->target) == 0;
    draft->must_overwrite = draft->target_exists && fs_draft_must_overwrite(path);

    /* The best place is the target's own file system, if that supports unnamed files. */
    if (!draft->must_overwrite) {
        autofree char *ancestor = fs_existing_ancestor(path);
        draft->fd = open_unnamed_file(ancestor);
        if (draft->fd >= 0) {
            draft->can_link = true;
            return 0;
        }
        if (errno != EOPNOTSUPP)
            return -1;
    }

    /* Otherwise keep the draft elsewhere, and copy it when it is committed. */
    draft->fd = open_unnamed_file("/tmp");
    if (draft->fd < 0)
        draft->fd = memfd_create("draft", MFD_CLOEXEC);
    if (draft->fd < 0)
        return -1;
    return 0;
}

/* Fails only for a lack of space, since not every file system can reserve any. */
static int reserve_space(int fd, off_t size)
{
    if (size == 0)
        return 0;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) == 0)
        return 0;
    return errno == ENOSPC || errno == EDQUOT ? -1 : 0;
}

static int overwrite_target(const struct fs_draft *draft, uint64_t mode)
{
    struct stat info;
    if (fstat(draft->fd, &info) < 0)
        return -1;

    autoclose int fd = open(draft->path, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;

    /* Find out about a full disk before the first old byte is lost. */
    if (reserve_space(fd, info.st_size) < 0)
        return -1;

    bool changes_mode = mode != FS_UNSET && (mode_t)mode != (draft->target.st_mode & ALLPERMS);
    if (changes_mode && file_set_safe_mode(fd, (mode_t)mode) < 0)
        return -1;

    return fs_copy_contents(draft->fd, fd);
}

static int set_group_and_mode(const struct fs_draft *draft, int fd, uint64_t mode)
{
    if (draft->target_exists) {
        if (fs_keep_group(fd, draft->target.st_gid) < 0)
            return -1;
        if (mode == FS_UNSET)
            mode = draft->target.st_mode & ALLPERMS;
    }

    if (mode == FS_UNSET)
        return 0;
    return file_set_safe_mode(fd, (mode_t)mode);
}

static int link_draft(const struct fs_draft *draft, const char *name, uint64_t mode)
{
    if (set_group_and_mode(draft, draft->fd, mode) < 0)
        return -1;
    return linkat(AT_FDCWD, fd_path(draft->fd).text, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

static int copy_draft(const struct fs_draft *draft, const char *name, uint64_t mode)
{
    /* A file that gets its mode afterwards stays private until then. */
    bool sets_mode = draft->target_exists || mode != FS_UNSET;
    autoclose int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, sets_mode ? 0600 : 0666);
    if (fd < 0)
        return -1;

    if (fs_copy_contents(draft->fd, fd) < 0)
        return -1;
    if (set_group_and_mode(draft, fd, mode) < 0)
        return -1;

    /* A network file system may report a full disk only on close. */
    return close(fd_take(&fd));
}

static int replace_through_temp_name(const struct fs_draft *draft, uint64_t mode)
{
    autofree char *temp_path = fs_temp_name_for_new(draft->path);

    int status;
    if (draft->can_link)
        status = link_draft(draft, temp_path, mode);
    else
        status = copy_draft(draft, temp_path, mode);

    if (status == 0)
        status = rename(temp_path, draft->path);

    if (status < 0) {
        int saved_errno = errno;
        unlink(temp_path);
        errno = saved_errno;
    }
    return status;
}

int fs_draft_commit(struct fs_draft *draft, uint64_t mode, struct strv *created)
{
    fs_block_signals();

    if (draft->must_overwrite)
        return overwrite_target(draft, mode);

    if (fs_create_parents(draft->path, created) < 0)
        return -1;

    /* A new file needs no temporary name, unless another has taken its place meanwhile. */
    if (draft->can_link && !draft->target_exists) {
        if (link_draft(draft, draft->path, mode) == 0)
            return 0;
    }
    return replace_through_temp_name(draft, mode);
}

void fs_draft_close(struct fs_draft *draft)
{
    fd_close(&draft->fd);
}
