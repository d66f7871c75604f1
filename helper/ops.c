/* The operations that bind something into the new root, or create or change a file in it. */
#include "helper.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

static void bind_on(const struct op *op, int tree, int target)
{
    mount_restrict(tree, op->flags, op->dest);
    mount_attach(tree, target, "", op->dest);
    close(tree);
    close(target);
}

/* Binds tree on a target of its own kind. */
static void bind_tree(const struct op *op, int tree)
{
    struct stat source;
    MUST(fstat(tree, &source), "cannot examine the source of %s", op->dest);
    unsigned kind = S_ISDIR(source.st_mode) ? TARGET_FOLDER : TARGET_FILE;
    bind_on(op, tree, target_open(op->dest, kind, op->mode));
}

void op_bind(const struct request *request, const struct op *op)
{
    const char *path = mount_host_path(request, op->source);
    int tree = request->exact_sources ? mount_clone_exact(path) : mount_clone(path, 0);
    if (tree >= 0 || errno != ENOENT || !(op->flags & OP_OPTIONAL))
        bind_tree(op, MUST(tree, "cannot bind %s", op->source));
}

void op_bind_fd(const struct request *request UNUSED, const struct op *op)
{
    int tree = mount_clone_foreign(op->fd);
    if (tree < 0 && (errno == ESTALE || errno == ENOENT))
        fail("the source of %s has no name, or was replaced after it was opened", op->dest);
    bind_tree(op, MUST(tree, "cannot bind descriptor %d on %s", op->fd, op->dest));
}

void op_bind_data(const struct request *request UNUSED, const struct op *op)
{
    const char *scratch = root_scratch_name();
    int file = MUST(open(scratch, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, op->mode),
                    "cannot store the data for %s", op->dest);
    fd_copy(op->fd, file, op->dest);
    close(file);
    bind_tree(op, MUST(mount_clone(scratch, 0), "cannot bind data on %s", op->dest));
}

void op_mount_symlink(const struct request *request UNUSED, const struct op *op)
{
    const char *scratch = root_scratch_name();
    MUST(symlink(op->source, scratch), "cannot create the link for %s", op->dest);
    int tree = MUST(mount_clone(scratch, AT_SYMLINK_NOFOLLOW), "cannot bind %s", op->dest);
    bind_on(op, tree, target_open(op->dest, TARGET_FILE | TARGET_LINK, TARGET_EXISTING));
}

void op_remount_ro(const struct request *request UNUSED, const struct op *op)
{
    int target = target_open(op->dest, TARGET_FILE | TARGET_FOLDER, TARGET_EXISTING);
    mount_change(target, 0, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0, op->dest);
    close(target);
}

void op_dir(const struct request *request UNUSED, const struct op *op)
{
    close(target_open(op->dest, TARGET_FOLDER, op->mode));
}

void op_file(const struct request *request UNUSED, const struct op *op)
{
    char name[NAME_MAX + 1];
    int parent = target_parent(op->dest, op->mode, name);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int file = MUST(openat(parent, name, flags, op->mode), "cannot create %s", op->dest);
    /* A write to a kernel setting would carry set-up's capabilities. */
    struct stat about;
    struct statfs home;
    MUST(fstat(file, &about) | fstatfs(file, &home), "cannot examine %s", op->dest);
    if (!S_ISREG(about.st_mode) || home.f_type == PROC_SUPER_MAGIC)
        fail("cannot write %s: not an ordinary file", op->dest);
    fd_copy(op->fd, file, op->dest);
    MUST(close(file), "cannot write %s", op->dest);
    close(parent);
}

void op_symlink(const struct request *request UNUSED, const struct op *op)
{
    char name[NAME_MAX + 1], text[PATH_MAX];
    int parent = target_parent(op->dest, op->mode, name);
    if (symlinkat(op->source, parent, name) < 0) {
        if (errno != EEXIST)
            fail_errno("cannot create the link %s", op->dest);
        ssize_t length = readlinkat(parent, name, text, sizeof text);
        if (length != (ssize_t)strlen(op->source) || memcmp(text, op->source, (size_t)length) != 0)
            fail("cannot create the link %s: something else is there", op->dest);
    }
    close(parent);
}

void op_chmod(const struct request *request UNUSED, const struct op *op)
{
    int target = target_open(op->dest, TARGET_FILE | TARGET_FOLDER, TARGET_EXISTING);
    MUST(chmod(fd_path(target).text, op->mode), "cannot change the mode of %s", op->dest);
    close(target);
}
