#include "project/hostruns/state.h"

#include "base/files.h"
#include "base/io.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_SIZE_MAX = 512 << 20,
    LOCK_ATTEMPTS_MAX = 100,
};

static char *path_of_state(const struct places *places, const char *project)
{
    struct digest hash = digest_of(project, strlen(project));

    return xformat("%s/" HOSTRUNS_STATES_DIR "/%.32s", places->data, digest_print(&hash).text);
}

int hostruns_state_open(const struct places *places, const char *project, bool create)
{
    autofree char *path = path_of_state(places, project);
    int dir = dir_open(AT_FDCWD, path);
    if (dir >= 0 || !create)
        return dir;

    autofree char *parent_path = path_parent(path);
    autoclose int parent = dir_ensure_trusted(parent_path);
    if (parent < 0)
        return -1;
    return dir_ensure(parent, path_name(path));
}

int hostruns_state_lock(const struct places *places, const char *project, bool create,
                        int timeout_ms)
{
    /* The holder of the lock may delete the directory, and then this starts over. */
    for (int attempt = 0; attempt < LOCK_ATTEMPTS_MAX; attempt++) {
        autoclose int dir = hostruns_state_open(places, project, create);
        if (dir < 0 && create && errno == ENOENT)
            continue;
        if (dir < 0)
            return -1;

        if (lock_wait(dir, LOCK_EX, timeout_ms) < 0 && timeout_ms != LOCK_NO_TIMEOUT)
            break;

        struct stat info;
        if (fstat(dir, &info) == 0 && info.st_nlink > 0)
            return fd_take(&dir);
    }

    errno = EWOULDBLOCK;
    return -1;
}

void hostruns_state_remove(const struct places *places, const char *project)
{
    autofree char *path = path_of_state(places, project);
    autofree char *parent_path = path_parent(path);
    autoclose int parent = dir_open(AT_FDCWD, parent_path);
    if (parent < 0)
        return;

    tree_remove(parent, path_name(path));
    rmdir(parent_path);
}

bool hostruns_state_load(int dir, const char *name, struct hostruns_header *header,
                         struct catalog *catalog)
{
    *header = (struct hostruns_header){0};

    autoclose int fd = file_open(dir, name, O_RDONLY, 0);
    if (fd < 0)
        return false;

    if (read(fd, header, sizeof(*header)) != sizeof(*header))
        return false;
    if (header->version != HOSTRUNS_VERSION)
        return false;
    if (!catalog)
        return true;

    autobuf struct buf bytes = {0};
    if (io_read_all(fd, FILE_SIZE_MAX, &bytes) < 0)
        return false;

    struct error ignored;
    return catalog_decode(buf_text(&bytes), bytes.len, catalog, &ignored) == 0;
}

static int write_and_rename(int dir, const char *temporary, const char *name,
                            const struct buf *bytes, bool is_cache)
{
    mkdirat(dir, HOSTRUNS_COPIES_DIR, 0700);
    autoclose int fd = file_open(dir, temporary, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0)
        return -1;
    if (io_write_all(fd, buf_text(bytes), bytes->len) < 0)
        return -1;

    /* ext4 flushes a file that is renamed over another. A cache may be missing for a moment, so
     * removing the old file first avoids that cost. */
    if (is_cache)
        unlinkat(dir, name, 0);
    return renameat(dir, temporary, dir, name);
}

static bool replace_file(int dir, const char *name, const struct buf *bytes, bool is_cache)
{
    if (dir < 0)
        return false;

    /* The next pruning of the copies deletes a temporary file that a killed process has left. */
    autofree char *temporary = xformat(HOSTRUNS_COPIES_DIR "/draft-%d", getpid());
    if (write_and_rename(dir, temporary, name, bytes, is_cache) < 0) {
        unlinkat(dir, temporary, 0);
        return false;
    }
    return true;
}

bool hostruns_state_write(int dir, const char *name, const struct buf *bytes)
{
    return replace_file(dir, name, bytes, false);
}

bool hostruns_state_save(int dir, const char *name, struct hostruns_header header,
                         const struct catalog *catalog)
{
    header.version = HOSTRUNS_VERSION;
    header.count = (uint32_t)catalog->count;

    autobuf struct buf bytes = {0};
    buf_add(&bytes, &header, sizeof(header));
    catalog_encode(catalog, &bytes);

    bool is_cache = header.seconds == 0;
    return replace_file(dir, name, &bytes, is_cache);
}
