/* Finds and creates paths in the new root. Its folders may hold links that an earlier command
 * planted, so the kernel resolves each path as if that root were "/", and follows no /proc
 * magic link. Everything is then done through the descriptor that results. */
#include "helper.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_RETRIES 1000

/* Gives an O_PATH descriptor, or -1 and errno. */
static int resolve(const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)(flags | O_PATH | O_CLOEXEC),
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    /* Opened each time, because the last operation may have mounted over it. */
    int root = MUST(open("root", O_PATH | O_CLOEXEC), "cannot open the new root");
    int fd, tries = 0;
    /* A rename or mount anywhere on the machine makes the kernel distrust a "..". */
    do
        fd = (int)syscall(SYS_openat2, root, *path ? path : "/", &how, sizeof how);
    while (fd < 0 && errno == EAGAIN && ++tries < MAX_RETRIES);
    close(root);
    return fd;
}

/* Neither call follows a link at name. What is there already is for the caller to judge. */
static void create(int parent, const char *name, bool folder, mode_t mode, const char *path)
{
    int made = folder ? mkdirat(parent, name, mode) : mknodat(parent, name, S_IFREG | 0444, 0);
    if (made < 0 && errno != EEXIST)
        fail_errno("cannot create %s", path);
}

/* Opens the folder at path, creating each component that is missing. */
static int make_folders(char *path, mode_t mode)
{
    int fd = MUST(resolve("/", 0), "cannot open the new root");
    for (char *name = path + strspn(path, "/"); *name; name += strspn(name, "/")) {
        char *end = strchrnul(name, '/'), separator = *end;
        *end = '\0';
        create(fd, name, true, mode, path);
        close(fd);
        fd = MUST(resolve(path, O_DIRECTORY), "cannot follow %s inside the sandbox", path);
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
    if (end >= PATH_MAX || end - start > NAME_MAX)
        fail("name too long: %s", path);
    char folder[PATH_MAX];
    *(char *)mempcpy(folder, path, start) = '\0';
    *(char *)mempcpy(name, path + start, end - start) = '\0';
    /* With these names the path is a folder, and a plain openat could step out of the root. */
    if (end == 0 || strcmp(name, "..") == 0) {
        memcpy(folder + start, name, end - start + 1);
        memcpy(name, ".", 2);
    }
    int fd = resolve(folder, O_DIRECTORY);
    if (fd < 0 && errno == ENOENT && mode != TARGET_EXISTING)
        return make_folders(folder, 0700 | (mode & 0070 ? 0050 : 0) | (mode & 0007 ? 0005 : 0));
    return MUST(fd, "cannot open the folder of %s", path);
}

/* Opens path, which must be of one of these kinds, without following its last component.
 * If it is missing, it is first created as an empty folder or file. */
int target_open(const char *path, unsigned kinds, mode_t mode)
{
    char name[NAME_MAX + 1];
    int parent = target_parent(path, mode, name);
    if (mode != TARGET_EXISTING)
        create(parent, name, kinds == TARGET_FOLDER, mode, path);
    int fd = MUST(openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), "cannot open %s", path);
    close(parent);
    struct stat about;
    MUST(fstat(fd, &about), "cannot examine %s", path);
    bool link = S_ISLNK(about.st_mode), folder = S_ISDIR(about.st_mode);
    if (!(kinds & (link ? TARGET_LINK : folder ? TARGET_FOLDER : TARGET_FILE)))
        fail("%s is %s", path, link ? "a symbolic link" : folder ? "a folder" : "not a folder");
    return fd;
}
