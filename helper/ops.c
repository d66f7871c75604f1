/* The operations that bind something into the new root, or that create or change a file in it. */
#include "helper.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

/* Gives the tree its flags, mounts it on the target, and closes both. */
static void bind_on(const struct op *op, int tree, int target)
{
    mount_restrict(tree, op->flags, op->dest);
    mount_attach(tree, target, "", op->dest);

    close(tree);
    close(target);
}

/* Binds the tree on a directory or on a file, whichever it is itself. */
static void bind_tree(const struct op *op, int tree)
{
    struct stat source;
    if (fstat(tree, &source) < 0)
        fail_errno("cannot examine the source of %s", op->dest);

    enum target_kind kind = S_ISDIR(source.st_mode) ? TARGET_DIRECTORY : TARGET_FILE;
    int target = target_create(op->dest, kind, op->mode);
    bind_on(op, tree, target);
}

void op_bind(const struct request *request, const struct op *op)
{
    const char *path = mount_host_path(request, op->source);

    int tree;
    if (request->exact_sources)
        tree = mount_clone_exact(path);
    else
        tree = mount_clone(path, 0);

    if (tree < 0) {
        if (errno == ENOENT && (op->flags & OP_OPTIONAL))
            return;
        fail_errno("cannot bind %s", op->source);
    }

    bind_tree(op, tree);
}

void op_bind_fd(const struct request *request UNUSED, const struct op *op)
{
    int tree = mount_clone_foreign(op->fd);
    if (tree < 0) {
        if (errno == ESTALE || errno == ENOENT)
            fail("the source of %s has no name, or was replaced after it was opened", op->dest);
        fail_errno("cannot bind descriptor %d on %s", op->fd, op->dest);
    }

    bind_tree(op, tree);
}

void op_bind_data(const struct request *request UNUSED, const struct op *op)
{
    /* Store the data in a file on the stage, and bind that. */
    const char *scratch = root_scratch_name();
    int file = open(scratch, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, op->mode);
    if (file < 0)
        fail_errno("cannot store the data for %s", op->dest);
    fd_copy(op->fd, file, op->dest);
    close(file);

    int tree = mount_clone(scratch, 0);
    if (tree < 0)
        fail_errno("cannot bind data on %s", op->dest);
    bind_tree(op, tree);
}

void op_mount_symlink(const struct request *request UNUSED, const struct op *op)
{
    /* Create the link on the stage, and bind the link itself. */
    const char *scratch = root_scratch_name();
    if (symlink(op->source, scratch) < 0)
        fail_errno("cannot create the link for %s", op->dest);

    int tree = mount_clone(scratch, AT_SYMLINK_NOFOLLOW);
    if (tree < 0)
        fail_errno("cannot bind %s", op->dest);

    int target = target_open(op->dest, TARGET_FILE | TARGET_LINK);
    bind_on(op, tree, target);
}

void op_remount_ro(const struct request *request UNUSED, const struct op *op)
{
    int target = target_open(op->dest, TARGET_FILE | TARGET_DIRECTORY);

    mount_change(target, 0, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0, op->dest);
    close(target);
}

void op_dir(const struct request *request UNUSED, const struct op *op)
{
    int target = target_create(op->dest, TARGET_DIRECTORY, op->mode);

    close(target);
}

/* A write to a kernel setting in /proc, or to a device, would carry the capabilities of set-up. */
static void require_ordinary_file(int file, const char *name)
{
    struct stat info;
    struct statfs file_system;

    if (fstat(file, &info) < 0)
        fail_errno("cannot examine %s", name);
    if (fstatfs(file, &file_system) < 0)
        fail_errno("cannot examine %s", name);

    if (!S_ISREG(info.st_mode) || file_system.f_type == PROC_SUPER_MAGIC)
        fail("cannot write %s: not an ordinary file", name);
}

void op_file(const struct request *request UNUSED, const struct op *op)
{
    char name[NAME_MAX + 1];
    int parent = target_parent(op->dest, op->mode, name);

    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int file = openat(parent, name, flags, op->mode);
    if (file < 0)
        fail_errno("cannot create %s", op->dest);
    require_ordinary_file(file, op->dest);

    fd_copy(op->fd, file, op->dest);
    if (close(file) < 0)
        fail_errno("cannot write %s", op->dest);
    close(parent);
}

static bool is_link_to(int dir, const char *name, const char *expected)
{
    char actual[PATH_MAX];

    ssize_t len = readlinkat(dir, name, actual, sizeof(actual));
    if (len != (ssize_t)strlen(expected))
        return false;
    return memcmp(actual, expected, (size_t)len) == 0;
}

void op_symlink(const struct request *request UNUSED, const struct op *op)
{
    char name[NAME_MAX + 1];
    int parent = target_parent(op->dest, op->mode, name);

    if (symlinkat(op->source, parent, name) < 0) {
        if (errno != EEXIST)
            fail_errno("cannot create the link %s", op->dest);
        if (!is_link_to(parent, name, op->source))
            fail("cannot create the link %s: something else is there", op->dest);
    }
    close(parent);
}

void op_chmod(const struct request *request UNUSED, const struct op *op)
{
    int target = target_open(op->dest, TARGET_FILE | TARGET_DIRECTORY);

    /* fchmod refuses an O_PATH descriptor. */
    if (chmod(fd_path(target).text, op->mode) < 0)
        fail_errno("cannot change the mode of %s", op->dest);
    close(target);
}
