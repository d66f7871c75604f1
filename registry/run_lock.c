/* The lock is an fcntl(2) lock. At first it covers one byte, and it grows to the whole file once
 * the announcement is written. Readers trust the contents only then. Otherwise they could read what
 * a killed supervisor has left, and send a signal to an unrelated process. */
#include "registry/run_lock.h"

#include "base/files.h"
#include "registry/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Values of l_len. */
enum {
    WHOLE_FILE = 0,
    FIRST_BYTE = 1
};

static int lock_range(int fd, off_t len)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = len};

    return fcntl(fd, F_OFD_SETLK, &range);
}

static int fail_deleted(struct error *err)
{
    return fail(err, "the box has just been deleted; `box .` in the project creates a new one");
}

static bool record_is_gone(const struct places *places, const char *id)
{
    autofree char *record = registry_path(places, id, "record.json");

    if (faccessat(AT_FDCWD, record, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return false;
    return errno == ENOENT;
}

int run_lock_take(const struct places *places, const char *id, struct error *err)
{
    autofree char *path = registry_path(places, id, "run");

    autoclose int lock = file_open(AT_FDCWD, path, O_RDWR | O_CREAT, 0600);
    if (lock < 0 && errno == ENOENT)
        return fail_deleted(err);
    if (lock < 0)
        return registry_fail(places, err);

    if (lock_range(lock, FIRST_BYTE) < 0)
        return fail_errno(err, "cannot lock %s", path);

    /* If the box is being deleted, the open above may have created the file again. Clean up. */
    if (record_is_gone(places, id)) {
        autofree char *directory = registry_path(places, id, "");
        unlink(path);
        rmdir(directory);
        return fail_deleted(err);
    }

    /* Erase the last holder's announcement. */
    if (ftruncate(lock, 0) < 0)
        return registry_fail(places, err);
    return fd_take(&lock);
}

int run_lock_announce(int lock, pid_t supervisor, const char *socket_path)
{
    /* The final NUL is written too: it shows a reader that the text is complete. */
    autofree char *text = xformat("%d %s", supervisor, socket_path);
    size_t size = strlen(text) + 1;
    if (pwrite(lock, text, size, 0) != (ssize_t)size)
        return -1;

    return lock_range(lock, WHOLE_FILE);
}

/* Leaves `holder` as it is if the announcement is incomplete. */
static void read_announcement(int lock, struct run_holder *holder)
{
    char text[sizeof(holder->socket_path)];

    ssize_t len = read(lock, text, sizeof(text));
    if (len <= 0 || text[len - 1] != '\0')
        return;

    char *socket_path;
    holder->supervisor = (pid_t)strtol(text, &socket_path, 10);
    if (*socket_path == ' ')
        socket_path++;
    snprintf(holder->socket_path, sizeof(holder->socket_path), "%s", socket_path);
}

bool run_lock_is_held(const struct places *places, const char *id, struct run_holder *holder)
{
    autofree char *path = registry_path(places, id, "run");
    autoclose int lock = file_open(AT_FDCWD, path, O_RDONLY, 0);
    if (lock < 0)
        return false;

    /* The kernel answers with the lock that would conflict with this one. */
    struct flock probe = {.l_type = F_WRLCK, .l_len = WHOLE_FILE};
    if (fcntl(lock, F_OFD_GETLK, &probe) < 0)
        return false;
    if (probe.l_type == F_UNLCK)
        return false;

    holder->supervisor = 0;
    holder->socket_path[0] = '\0';
    if (probe.l_len == WHOLE_FILE)
        read_announcement(lock, holder);
    return true;
}
