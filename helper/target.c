/* Finds and creates paths in the new root. Its folders may hold links that an earlier command
 * planted, so the kernel resolves each path as if that root were "/", and follows no /proc
 * magic link. Everything is then done through the descriptor that results. */
#include "helper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_RETRIES = 1000,
};

static int root = -1;

/* Call it again whenever a mount may have covered the root, and with NULL to let go of it. */
void target_set_root(const char *path)
{
    if (root >= 0)
        close(root);
    root = path ? MUST(open(path, O_PATH | O_CLOEXEC), "cannot open the new root") : -1;
}

/* Gives an O_PATH descriptor, or -1 and errno. */
int target_open(const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_PATH | O_CLOEXEC),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int fd, tries = 0;
    /* A rename or mount anywhere on the machine makes the kernel distrust a "..". */
    do
        fd = (int)syscall(SYS_openat2, root, *path ? path : "/", &how, sizeof how);
    while (fd < 0 && errno == EAGAIN && ++tries < MAX_RETRIES);
    return fd;
}

/* Neither call follows a link at name. What another process has just made there will do. */
static int create(int parent, const char *name, const char *path, enum target_kind kind,
                  mode_t mode)
{
    int made = kind == TARGET_FOLDER ? mkdirat(parent, name, mode)
                                     : mknodat(parent, name, S_IFREG | 0444, 0);
    if (made < 0 && errno != EEXIST)
        fail_errno("cannot create %s", path);
    close(parent);
    int fd = target_open(path, kind == TARGET_FOLDER ? O_DIRECTORY : 0);
    if (fd < 0 && errno == ENOENT && made < 0)
        fail("cannot create %s: it is a link that leads nowhere in the sandbox", path);
    return MUST(fd, "cannot open %s", path);
}

/* Opens the folder at path, creating each component that is missing. */
static int make_folders(char *path, mode_t mode)
{
    int fd = MUST(target_open("/", 0), "cannot open the new root");
    for (char *name = path + strspn(path, "/"); *name; name += strspn(name, "/")) {
        char *end = strchrnul(name, '/'), separator = *end;
        *end = '\0';
        fd = create(fd, name, path, TARGET_FOLDER, mode);
        *end = separator;
        name = end;
    }
    return fd;
}

/* Opens the folder that holds path, and copies the last component to name[NAME_MAX + 1].
 * New folders are closed to the group or to others if mode, that of the last component, is. */
int target_parent(const char *path, mode_t mode, char *name)
{
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    if (start >= PATH_MAX || end - start > NAME_MAX)
        fail("name too long: %s", path);
    char folder[PATH_MAX];
    *(char *)mempcpy(folder, path, start) = '\0';
    *(char *)mempcpy(name, path + start, end - start) = '\0';

    int fd = target_open(folder, O_DIRECTORY);
    if (fd < 0 && errno == ENOENT)
        return make_folders(folder, 0700 | (mode & 0070 ? 0050 : 0) | (mode & 0007 ? 0005 : 0));
    return MUST(fd, "cannot open the folder of %s", path);
}

/* Opens path, first creating it as an empty folder or file if it is missing. */
int target_make(const char *path, enum target_kind kind, mode_t mode)
{
    int fd = target_open(path, kind == TARGET_FOLDER ? O_DIRECTORY : 0);
    if (fd >= 0 || errno != ENOENT)
        return MUST(fd, "cannot open %s", path);
    char name[NAME_MAX + 1];
    int parent = target_parent(path, mode, name);
    return create(parent, name, path, kind, mode);
}
