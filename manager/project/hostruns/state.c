#include "project/hostruns/state.h"

#include "base/files.h"
#include "base/io.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/tree.h"
#include "registry/registry.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_SIZE_MAX = 512 << 20,
    PROJECTS_MAX = 1 << 20,
    UNUSED_SECONDS = 30 * 24 * 3600
};

/* This name is a released format: see state.h. */
#define STATE_DIR_NAME "watch"

static void remove_if_unused(int parent, const char *name)
{
    autoclose int dir = dir_open(parent, name);
    if (dir < 0)
        return;

    struct stat info;
    if (fstat(dir, &info) < 0)
        return;
    if (info.st_mtime >= time(NULL) - UNUSED_SECONDS)
        return;

    /* A running box holds a shared lock on it. */
    if (lock_wait(dir, LOCK_EX, 0) == 0)
        tree_remove(parent, name);
}

static int open_for_lasting_box(const struct places *places, const char *id, bool create)
{
    autofree char *path = registry_path(places, id, STATE_DIR_NAME);
    int dir = dir_open(AT_FDCWD, path);
    if (dir >= 0 || !create)
        return dir;

    autofree char *parent_path = path_parent(path);
    autoclose int parent = dir_open(AT_FDCWD, parent_path);
    if (parent < 0)
        return -1;
    return dir_ensure(parent, STATE_DIR_NAME);
}

static int open_for_throwaway_boxes(const struct places *places, const char *project, bool create)
{
    struct digest hash = digest_of(project, strlen(project));
    autofree char *path =
        xformat("%s/%s/%.32s", places->data, STATE_DIR_NAME, digest_print(&hash).text);
    int dir = dir_open(AT_FDCWD, path);
    if (dir >= 0 || !create)
        return dir;

    autofree char *parent_path = path_parent(path);
    autoclose int parent = dir_ensure_trusted(parent_path);
    if (parent < 0)
        return -1;

    /* No command deletes these, so clear out old ones whenever one is added. */
    autostrv struct strv others = {0};
    dir_list(parent, PROJECTS_MAX, &others);
    strv_each (name, &others)
        remove_if_unused(parent, name);

    return dir_ensure(parent, path_name(path));
}

int hostruns_state_open(const struct places *places, const char *project, const char *id,
                        bool create)
{
    if (id)
        return open_for_lasting_box(places, id, create);
    return open_for_throwaway_boxes(places, project, create);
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

    /* Several throw-away boxes may write at once, so each has a temporary file of its own. */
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
