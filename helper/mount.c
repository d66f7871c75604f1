/* The kernel's mount calls that work on descriptors. A "tree" is a mount, with its submounts,
 * that is attached nowhere yet: it gets its flags before anything can reach it. */
#include "helper.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A new file system. options holds keys and values in turn, and ends at a NULL value. */
int mount_new(const char *type, unsigned attributes, const char *const *options)
{
    int context = MUST(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC), "cannot create a %s", type);
    MUST(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", type, 0), "new %s", type);
    for (; options && options[1]; options += 2)
        MUST(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, options[0], options[1], 0),
             "cannot give a %s %s=%s", type, options[0], options[1]);
    MUST(syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0), "new %s", type);
    int tree = MUST(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID),
                    "cannot mount a %s", type);
    close(context);
    return tree;
}

/* A copy of the mounts at path, or -1 and errno. */
int mount_clone(const char *path, int flags)
{
    return (int)syscall(SYS_open_tree, AT_FDCWD, path,
                        flags | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
}

/* The same, but ELOOP if any component is a link. */
int mount_clone_exact(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    int tree = fd < 0 ? -1 : MUST(mount_clone(fd_path(fd).text, 0), "cannot bind %s", path);
    return fd < 0 || close(fd) < 0 ? -1 : tree;
}

/* The same for a descriptor from the caller's mount namespace, which the kernel does not copy
 * from. The file is found again by its name; ESTALE if that now leads to another. */
int mount_clone_foreign(int fd)
{
    char path[PATH_MAX] = "";
    bool named = readlink(fd_path(fd).text, path, sizeof path - 1) >= 0;
    int tree = named ? mount_clone(path, AT_SYMLINK_NOFOLLOW) : -1;
    if (tree < 0)
        return -1;
    struct stat wanted, found;
    MUST(fstat(fd, &wanted) | fstat(tree, &found), "cannot examine %s", path);
    if (wanted.st_dev == found.st_dev && wanted.st_ino == found.st_ino)
        return tree;
    close(tree);
    errno = ESTALE;
    return -1;
}

/* Also makes the mount private: what the host mounts there later would come without its flags. */
void mount_change(int mount, int at_flags, unsigned set, unsigned clear, const char *name)
{
    struct mount_attr change = {.attr_set = set, .attr_clr = clear, .propagation = MS_PRIVATE};
    if (syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | at_flags, &change, sizeof change) < 0)
        fail_errno(errno == EINVAL ? "%s is not a mount point" : "cannot remount %s", name);
}

void mount_restrict(int tree, unsigned op_flags, const char *name)
{
    unsigned set = MOUNT_ATTR_NOSUID | (op_flags & OP_DEVICES ? 0 : MOUNT_ATTR_NODEV) |
                   (op_flags & OP_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
    mount_change(tree, AT_RECURSIVE, set, 0, name);
}

/* Mounts tree on path in dir, or on dir itself if path is empty. */
void mount_attach(int tree, int dir, const char *path, const char *name)
{
    unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    MUST(syscall(SYS_move_mount, tree, "", dir, path, flags), "cannot mount on %s", name);
}

/* A source as an absolute path, valid until the next call: set-up has left the caller's folder. */
const char *mount_host_path(const struct request *request, const char *path)
{
    static char joined[PATH_MAX];
    if (path[0] == '/' || path[0] == '\0')
        return path;
    if (!request->caller_cwd)
        fail("cannot find %s: the current folder is gone", path);
    if (snprintf(joined, sizeof joined, "%s/%s", request->caller_cwd, path) >= PATH_MAX)
        fail("name too long: %s", path);
    return joined;
}
