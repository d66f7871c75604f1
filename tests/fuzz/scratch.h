/* A folder for the targets whose parsers read files. It goes when the fuzzer ends. */
#pragma once

#include "fuzz.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"

#include <fcntl.h>
#include <stdlib.h>

static char *scratch_top;

static inline void scratch_remove(void)
{
    tree_remove(AT_FDCWD, scratch_top);
}

static inline char *scratch_folder(void)
{
    if (!scratch_top) {
        autofree char *made = path_join(getenv("TMPDIR") ?: "/tmp", "box-fuzz-XXXXXX");
        scratch_top = mkdtemp(made) ? path_resolve(made, NULL) : NULL;
        assert(scratch_top && atexit(scratch_remove) == 0);
    }
    return scratch_top;
}

/* Returns the file's path. */
static inline char *scratch_write(const char *name, const void *data, size_t size)
{
    char *path = path_join(scratch_folder(), name);
    autofree char *parent = path_parent(path);
    autoclose int dir = dir_ensure_trusted(parent);
    assert(tree_remove(dir, path_name(path)) == 0);
    autoclose int fd = file_open(dir, path_name(path), O_WRONLY | O_CREAT | O_EXCL, 0600);
    assert(fd >= 0 && io_write_all(fd, data, size) == 0);
    return path;
}

static inline bool scratch_holds(const char *path, const void *data, size_t size)
{
    autobuf struct buf now = {0};
    return file_read(AT_FDCWD, path, size + 1, &now) == 0 && now.len == size &&
           memcmp(buf_text(&now), data, size) == 0;
}
