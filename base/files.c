#include "base/files.h"

#include "base/io.h"
#include "base/lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DIRENT_BLOCK_SIZE = 16384,
    FIRST_CAPACITY = 16
};

/* Opens one component, and treats a link as RESOLVE_NO_SYMLINKS does. */
static int open_component(int dir, const char *name, int flags, mode_t mode)
{
    struct stat info;
    bool is_link = fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(info.st_mode);
    if (is_link && !(flags & (O_NOFOLLOW | O_EXCL))) {
        errno = ELOOP;
        return -1;
    }
    return openat(dir, name, flags | O_NOFOLLOW, mode);
}

/* For where there is no openat2, as in a box for a process that is not dumpable. */
static int open_by_components(int dir, const char *name, int flags, mode_t mode)
{
    const char *rest = name + strspn(name, "/");
    size_t len = strcspn(rest, "/");
    const char *following = rest + len + strspn(rest + len, "/");

    /* The first component keeps the slash of an absolute path. */
    autofree char *first = xstrndup(name, (size_t)(rest - name) + len);
    if (!*following)
        return open_component(dir, first, rest[len] ? flags | O_DIRECTORY : flags, mode);

    autoclose int next = open_component(dir, first, O_PATH | O_DIRECTORY | O_CLOEXEC, 0);
    if (next < 0)
        return -1;
    return open_by_components(next, following, flags, mode);
}

int file_open(int dir, const char *name, int flags, mode_t mode)
{
    /* Unlike open(2), openat2 refuses flags that O_PATH ignores, and a mode without O_CREAT. */
    flags |= O_CLOEXEC;
    if (!(flags & O_PATH))
        flags |= O_NONBLOCK | O_NOCTTY;
    if (!(flags & O_CREAT))
        mode = 0;

    struct open_how how = {.flags = (unsigned)flags, .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, dir, name, &how, sizeof(how));
    if (fd < 0 && errno == ENOSYS)
        return open_by_components(dir, name, flags, mode);
    return fd;
}

int file_set_safe_mode(int fd, mode_t mode)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -1;

    if (S_ISLNK(info.st_mode)) {
        errno = EOPNOTSUPP;
        return -1;
    }
    if (!S_ISDIR(info.st_mode))
        mode &= ~(mode_t)(S_ISUID | S_ISGID);

    /* fchmod refuses an O_PATH descriptor. */
    return chmod(fd_path(fd).text, mode & ALLPERMS);
}

static int read_regular_file(int fd, size_t cap, struct buf *out)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -1;

    if (!S_ISREG(info.st_mode)) {
        errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    if ((uint64_t)info.st_size > cap) {
        errno = EFBIG;
        return -1;
    }

    return io_read_all(fd, cap, out);
}

int file_read(int dir, const char *name, size_t cap, struct buf *out)
{
    autoclose int fd = file_open(dir, name, O_RDONLY, 0);
    if (fd < 0)
        return -1;

    return read_regular_file(fd, cap, out);
}

int file_read_trusted(const char *path, size_t cap, struct buf *out)
{
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -1;

    return read_regular_file(fd, cap, out);
}

/* Removes a temporary file after a failure. Keeps errno, and returns -1. */
static int discard(int dir, const char *temporary)
{
    int saved_errno = errno;

    unlinkat(dir, temporary, 0);
    errno = saved_errno;
    return -1;
}

int file_replace(int dir, const char *name, const void *data, size_t len, bool durable)
{
    /* Writers hold a lock, so one fixed name will do, and each clears what a killed one left.
     * A long name is cut, to stay within NAME_MAX. */
    autofree char *temporary = xformat(".%.200s.new", name);
    unlinkat(dir, temporary, 0);

    autoclose int fd = file_open(dir, temporary, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return -1;
    if (io_write_all(fd, data, len) < 0)
        return discard(dir, temporary);
    if (durable && fdatasync(fd) < 0)
        return discard(dir, temporary);

    if (renameat(dir, temporary, dir, name) < 0)
        return discard(dir, temporary);
    return 0;
}

int file_create_whole(int dir, const char *name, const char *text)
{
    /* The file has no name until it is complete and locked. */
    autoclose int fd = openat(dir, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (io_write_all(fd, text, strlen(text)) < 0)
        return -1;
    if (lock_wait(fd, LOCK_EX, LOCK_NO_TIMEOUT) < 0)
        return -1;

    if (linkat(AT_FDCWD, fd_path(fd).text, dir, name, AT_SYMLINK_FOLLOW) < 0)
        return -1;
    return fd_take(&fd);
}

char *file_link_text(int dir, const char *name)
{
    char text[PATH_MAX];

    ssize_t len = readlinkat(dir, name, text, sizeof(text));
    if (len < 0)
        return NULL;
    return xstrndup(text, (size_t)len);
}

int dir_open(int dir, const char *name)
{
    return file_open(dir, name, O_RDONLY | O_DIRECTORY, 0);
}

int dir_ensure(int dir, const char *name)
{
    autoclose int current = dir_open(dir, name);
    if (current >= 0 || errno != ENOENT)
        return fd_take(&current);

    /* Something is missing: go down one component at a time, so that no link is followed. */
    autostrv struct strv parts = {0};
    strv_split(&parts, name, '/');

    int parent = dir;
    strv_each (part, &parts) {
        if (mkdirat(parent, part, 0700) < 0 && errno != EEXIST)
            return -1;

        int next = dir_open(parent, part);
        if (next < 0)
            return -1;

        fd_close(&current);
        current = next;
        parent = next;
    }
    return fd_take(&current);
}

int dir_ensure_trusted(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT)
        return fd;

    /* Create each prefix of the path in turn. */
    const char *end = path;
    while (*end) {
        end = strchrnul(end + 1, '/');

        autofree char *prefix = xstrndup(path, (size_t)(end - path));
        if (mkdir(prefix, 0700) < 0 && errno != EEXIST)
            return -1;
    }

    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void add_entry(struct dir_listing *listing, const struct dirent64 *entry)
{
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
        return;

    if (listing->count == listing->capacity) {
        listing->capacity = listing->capacity ? listing->capacity * 2 : FIRST_CAPACITY;
        listing->entries = xresize(listing->entries, listing->capacity, sizeof(*listing->entries));
    }
    listing->entries[listing->count++] = (struct dir_entry){xstrdup(entry->d_name), entry->d_type};
}

int dir_read(int dir, size_t cap, struct dir_listing *listing)
{
    autolisting struct dir_listing found = {0};
    _Alignas(struct dirent64) char block[DIRENT_BLOCK_SIZE];

    if (lseek(dir, 0, SEEK_SET) < 0)
        return -1;

    for (;;) {
        ssize_t len = getdents64(dir, block, sizeof(block));
        if (len < 0)
            return -1;
        if (len == 0)
            break;

        ssize_t offset = 0;
        while (offset < len) {
            const struct dirent64 *entry = (const void *)(block + offset);
            add_entry(&found, entry);
            offset += entry->d_reclen;
        }

        if (found.count > cap) {
            errno = EFBIG;
            return -1;
        }
    }

    *listing = found;
    found = (struct dir_listing){0};
    return 0;
}

static int compare_entries(const void *a, const void *b)
{
    const struct dir_entry *first = a;
    const struct dir_entry *second = b;

    return strcmp(first->name, second->name);
}

void dir_listing_sort(struct dir_listing *listing)
{
    if (listing->count > 1)
        qsort(listing->entries, listing->count, sizeof(*listing->entries), compare_entries);
}

void dir_listing_free(struct dir_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].name);
    free(listing->entries);
    *listing = (struct dir_listing){0};
}

int dir_list(int dir, size_t cap, struct strv *names)
{
    autolisting struct dir_listing listing = {0};

    if (dir_read(dir, cap, &listing) < 0)
        return -1;

    dir_listing_sort(&listing);
    for (size_t i = 0; i < listing.count; i++)
        strv_add_owned(names, TAKE(listing.entries[i].name));
    return 0;
}

int dir_list_at(int dir, const char *path, size_t cap, struct strv *names)
{
    autoclose int opened = dir_open(dir, path);
    if (opened < 0)
        return -1;

    return dir_list(opened, cap, names);
}
