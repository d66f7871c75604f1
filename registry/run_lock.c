/* The lock covers the first byte, and the whole file once that holds the announcement. So nobody
 * takes what a killed supervisor left there for news, and signals a stranger. */
#include "registry/run_lock.h"

#include "base/files.h"
#include "registry/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int removed(struct error *err)
{
    return fail(err, "the box has just been deleted; `box .` in the project creates a new one");
}

int run_lock_take(const struct places *places, const char *id, struct error *err)
{
    autofree char *path = registry_path(places, id, "run"), *folder = registry_path(places, id, "");
    autofree char *record = registry_path(places, id, "record.json");
    autoclose int lock = file_open(AT_FDCWD, path, O_RDWR | O_CREAT, 0600);
    if (lock < 0)
        return errno == ENOENT ? removed(err) : registry_fail(places, err);
    if (fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}) < 0)
        return fail_errno(err, "cannot lock %s", path);
    if (faccessat(AT_FDCWD, record, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT) {
        unlink(path);
        rmdir(folder);
        return removed(err);
    }
    return ftruncate(lock, 0) < 0 ? registry_fail(places, err) : fd_take(&lock);
}

int run_lock_announce(int lock, pid_t supervisor, const char *socket_path)
{
    /* The final NUL tells a reader that it has all of the text. */
    autofree char *text = xformat("%d %s", supervisor, socket_path);
    size_t size = strlen(text) + 1;
    if (pwrite(lock, text, size, 0) != (ssize_t)size)
        return -1;
    return fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

bool run_lock_is_held(const struct places *places, const char *id, struct run_holder *holder)
{
    autofree char *path = registry_path(places, id, "run");
    autoclose int lock = file_open(AT_FDCWD, path, O_RDONLY, 0);
    struct flock probe = {.l_type = F_WRLCK};
    if (lock < 0 || fcntl(lock, F_OFD_GETLK, &probe) < 0 || probe.l_type == F_UNLCK)
        return false;
    char text[sizeof(holder->socket_path)], *rest;
    ssize_t len = probe.l_len == 0 ? read(lock, text, sizeof(text)) : 0;
    holder->supervisor = 0;
    holder->socket_path[0] = '\0';
    if (len > 0 && text[len - 1] == '\0') {
        holder->supervisor = (pid_t)strtol(text, &rest, 10);
        snprintf(holder->socket_path, sizeof(holder->socket_path), "%s", rest + (*rest == ' '));
    }
    return true;
}
