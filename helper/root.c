/* Builds the new root from the list of operations, and moves into it.
 *
 * The work is done on a scratch tmpfs, the stage, which is the current folder throughout:
 *   host/  the caller's mounts. The process is chrooted here, so sources mean what they did
 *   root/  the new root, reached only through target.c
 *   ...    the files behind --bind-data, --mount-symlink and --tmp-overlay
 * At the end one unmount, the only one, takes the stage and the host away together. */
#include "helper.h"

#include <sys/mount.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Closes the target of a new mount, which may have been the root itself under any name. */
static void mounted(int target)
{
    close(target);
    target_set_root("root");
}

static void bind_tree(const struct op *op, int tree, int target)
{
    mount_restrict(tree, op->flags, op->dest);
    mount_attach(tree, target, "", op->dest);
    close(tree);
    mounted(target);
}

/* Binds tree on a target of its own kind. */
static void bind_source(const struct op *op, int tree)
{
    struct stat source;
    MUST(fstat(tree, &source), "cannot examine the source of %s", op->dest);
    enum target_kind kind = S_ISDIR(source.st_mode) ? TARGET_FOLDER : TARGET_FILE;
    bind_tree(op, tree, target_make(op->dest, kind, op->mode));
}

static void run_bind(const struct request *request, const struct op *op)
{
    int tree = mount_clone(AT_FDCWD, mount_host_path(request, op->source), 0);
    if (tree < 0 && errno == ENOENT && (op->flags & OP_OPTIONAL))
        return;
    bind_source(op, MUST(tree, "cannot bind %s", op->source));
}

static void run_bind_fd(const struct op *op)
{
    int tree = mount_clone_foreign(op->fd);
    if (tree < 0 && (errno == ESTALE || errno == ENOENT))
        fail("cannot bind descriptor %d on %s: its file has no name, or was replaced", op->fd,
             op->dest);
    bind_source(op, MUST(tree, "cannot bind descriptor %d on %s", op->fd, op->dest));
}

static void run_bind_data(const struct op *op, const char *scratch)
{
    int file = MUST(open(scratch, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, op->mode),
                    "cannot store the data for %s", op->dest);
    fd_copy(op->fd, file, op->dest);
    close(file);
    bind_source(op, MUST(mount_clone(AT_FDCWD, scratch, 0), "cannot bind data on %s", op->dest));
}

static void run_mount_symlink(const struct op *op, const char *scratch)
{
    int target = MUST(target_open(op->dest, O_NOFOLLOW), "cannot open %s", op->dest);
    MUST(symlink(op->source, scratch), "cannot create the link for %s", op->dest);
    int tree = mount_clone(AT_FDCWD, scratch, AT_SYMLINK_NOFOLLOW);
    bind_tree(op, MUST(tree, "cannot bind a link on %s", op->dest), target);
}

static void mount_tmpfs(const struct request *request, const struct op *op, int target)
{
    (void)request;
    char mode[16];
    snprintf(mode, sizeof mode, "%o", op->mode);
    const char *options[] = {"mode", mode, "size", op->size, NULL, NULL};
    int tree = mount_new("tmpfs", MOUNT_ATTR_NODEV, options);
    mount_attach(tree, target, "", op->dest);
    close(tree);
}

static void run_on_folder(const struct request *request, const struct op *op,
                          void (*mount_on)(const struct request *, const struct op *, int))
{
    int target = target_make(op->dest, TARGET_FOLDER, op->mode);
    mount_on(request, op, target);
    mounted(target);
}

static void run_file(const struct op *op)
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

static void run_symlink(const struct op *op)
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

static void run_chmod(const struct op *op)
{
    int target = MUST(target_open(op->dest, 0), "cannot open %s", op->dest);
    MUST(chmod(fd_path(target).text, op->mode), "cannot change the mode of %s", op->dest);
    close(target);
}

static void run_remount_ro(const struct op *op)
{
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV};
    int target = MUST(target_open(op->dest, 0), "cannot open %s", op->dest);
    MUST(syscall(SYS_mount_setattr, target, "", AT_EMPTY_PATH, &change, sizeof change),
         "cannot make %s read-only (it must be a mount point)", op->dest);
    close(target);
}

static void run(const struct request *request, const struct op *op)
{
    char scratch[32];
    snprintf(scratch, sizeof scratch, "data%td", op - request->ops);
    switch (op->kind) {
    case OP_BIND:
        return run_bind(request, op);
    case OP_BIND_FD:
        return run_bind_fd(op);
    case OP_BIND_DATA:
        return run_bind_data(op, scratch);
    case OP_MOUNT_SYMLINK:
        return run_mount_symlink(op, scratch);
    case OP_TMPFS:
        return run_on_folder(request, op, mount_tmpfs);
    case OP_PROC:
        return run_on_folder(request, op, special_proc);
    case OP_DEV:
        return run_on_folder(request, op, special_dev);
    case OP_OVERLAY_SRC:
        return;
    case OP_OVERLAY:
        return run_on_folder(request, op, special_overlay);
    case OP_DIR:
        return (void)close(target_make(op->dest, TARGET_FOLDER, op->mode));
    case OP_FILE:
        return run_file(op);
    case OP_SYMLINK:
        return run_symlink(op);
    case OP_CHMOD:
        return run_chmod(op);
    case OP_REMOUNT_RO:
        return run_remount_ro(op);
    }
}

static void enter_stage(void)
{
    /* Nothing mounted here reaches the host, but a source that is automounted still arrives. */
    MUST(mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL), "cannot separate from the host's mounts");
    int stage = mount_new("tmpfs", MOUNT_ATTR_NODEV, NULL);
    mount_attach(stage, AT_FDCWD, "/", "/");
    MUST(fchdir(stage), "cannot enter the stage");
    close(stage);
    MUST(mkdir("host", 0755) | mkdir("root", 0755), "cannot create the new root");
    MUST(mount("root", "root", NULL, MS_BIND, NULL), "cannot mount the new root");
    MUST(syscall(SYS_pivot_root, ".", "host"), "cannot move the host's root aside");
    MUST(chroot("host"), "cannot enter the host's root");
    target_set_root("root");
}

static void leave_stage(void)
{
    target_set_root(NULL);
    MUST(chroot("."), "cannot leave the host's root");
    MUST(chdir("root"), "cannot enter the new root");
    /* This stacks the stage on top of the new root, from where it can be unmounted. */
    MUST(syscall(SYS_pivot_root, ".", "."), "cannot switch to the new root");
    MUST(umount2(".", MNT_DETACH), "cannot unmount the host's root");
}

void root_build(const struct request *request)
{
    mode_t mask = (mode_t)MUST(syscall(SYS_umask, 0), "cannot clear the umask");
    enter_stage();
    for (size_t i = 0; i < request->op_count; i++)
        run(request, &request->ops[i]);
    /* Not left to exec: a link to /proc/self/fd could make one of them the working folder. */
    for (size_t i = 0; i < request->op_count; i++)
        if (request->ops[i].fd >= 0)
            close(request->ops[i].fd);
    leave_stage();
    MUST(syscall(SYS_umask, mask), "cannot restore the umask");
}
