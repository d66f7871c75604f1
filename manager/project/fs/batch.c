#include "project/fs/batch.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "project/fs/call.h"
#include "project/fs/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_paths(const void *first, const void *second)
{
    const struct batch_file *a = first;
    const struct batch_file *b = second;
    return strcmp(a->path, b->path);
}

struct batch_file *batch_lookup(const struct batch *batch, const char *path)
{
    struct batch_file key = {.path = (char *)path};
    struct batch_file **node = tfind(&key, &batch->files_by_path, compare_paths);
    return node ? *node : NULL;
}

bool batch_file_is_changed(const struct batch_file *file)
{
    return file->current.mode != file->original.mode ||
           file->current.contents != file->original.contents;
}

const struct buf *batch_adopt(struct batch *batch, struct buf *contents)
{
    batch->contents_bytes += contents->len;
    if (batch->contents_bytes > BATCH_BYTES_MAX) {
        (void)fs_fail(batch->err, EFBIG, "the files add up to over %d MiB; split the patch",
                      BATCH_BYTES_MAX >> 20);
        return NULL;
    }

    struct buf *adopted = xalloc(sizeof(*adopted));
    *adopted = *contents;
    *contents = (struct buf){0};

    batch->contents = xresize(batch->contents, batch->contents_count + 1, sizeof(void *));
    batch->contents[batch->contents_count++] = adopted;
    return adopted;
}

static int read_contents(struct batch_file *file, struct buf *contents, struct error *err)
{
    if (S_ISLNK(file->on_disk.st_mode)) {
        autofree char *target = file_link_text(AT_FDCWD, file->path);
        if (!target)
            return fail_errno(err, "cannot read %s", file->path);
        buf_add_text(contents, target);
        return 0;
    }

    autoclose int fd = fs_open_regular_file(file->path, &file->on_disk, err);
    if (fd < 0)
        return -1;
    if (io_read_all(fd, BATCH_FILE_MAX, contents) < 0)
        return fail_errno(err, "cannot read %s, of at most %d MiB", file->path,
                          BATCH_FILE_MAX >> 20);
    return 0;
}

/* Reads the original version from the disk. */
static int load_file(struct batch *batch, struct batch_file *file)
{
    if (lstat(file->path, &file->on_disk) < 0) {
        if (errno != ENOENT)
            return fail_errno(batch->err, "cannot read %s", file->path);
        file->on_disk.st_mode = 0;
        return 0;
    }
    if (S_ISDIR(file->on_disk.st_mode))
        return 0;

    autobuf struct buf contents = {0};
    if (read_contents(file, &contents, batch->err) < 0)
        return -1;

    const struct buf *adopted = batch_adopt(batch, &contents);
    if (!adopted)
        return -1;

    file->original = (struct batch_version){.mode = file->on_disk.st_mode, .contents = adopted};
    file->current = file->original;
    file->commit_start = file->original;
    return 0;
}

/* Looks among the directories in `path` for a name that the batch changes or is about to remove,
 * and that is no directory on the disk. Returns its file, and sets `rest` to the remainder of the
 * path, from its slash on. Returns NULL if there is none. */
static const struct batch_file *find_changed_ancestor(const struct batch *batch, const char *path,
                                                      const char **rest)
{
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        autofree char *prefix = xstrndup(path, (size_t)(slash - path));
        autofree char *resolved = fs_resolve(prefix, false);
        if (!resolved)
            continue;

        const struct batch_file *file = batch_lookup(batch, resolved);
        if (!file || S_ISDIR(file->on_disk.st_mode))
            continue;

        if (batch_file_is_changed(file) || file->removal_pending) {
            *rest = slash;
            return file;
        }
    }
    return NULL;
}

/* Where the batch removes a file or a link on the way to a path, a new directory takes that name.
 * The disk then says nothing about where the rest of the path leads. */
static char *resolve_below_new_directory(const struct batch_file *ancestor, const char *rest)
{
    autofree char *joined = xformat("%s%s", ancestor->path, rest);
    autofree char *resolved = path_clean(joined);

    bool stays_a_file = batch_version_exists(ancestor->current) && !ancestor->removal_pending;
    if (stays_a_file || !path_within(resolved, ancestor->path)) {
        errno = ENOTDIR;
        return NULL;
    }
    return TAKE(resolved);
}

/* Like fs_resolve, as if the changes so far were made. */
static char *resolve_in_batch(const struct batch *batch, const char *path, bool follow,
                              bool *is_in_new_directory)
{
    autofree char *resolved = fs_resolve(path, false);
    if (!resolved)
        return NULL;

    const char *rest;
    const struct batch_file *ancestor = find_changed_ancestor(batch, path, &rest);
    if (ancestor) {
        *is_in_new_directory = true;
        return resolve_below_new_directory(ancestor, rest);
    }

    /* A link on the disk is not followed if the batch has already put something else there. */
    const struct batch_file *file = batch_lookup(batch, resolved);
    bool is_changed = file && batch_file_is_changed(file);
    if (follow && !is_changed)
        return fs_resolve(path, true);
    return TAKE(resolved);
}

/* Takes over `path`. */
static struct batch_file *add_file(struct batch *batch, char *path)
{
    struct batch_file *file = xalloc(sizeof(*file));
    file->path = path;

    batch->files = xresize(batch->files, batch->count + 1, sizeof(void *));
    batch->files[batch->count++] = file;
    if (!tsearch(file, &batch->files_by_path, compare_paths))
        mem_exhausted();
    return file;
}

struct batch_file *batch_find(struct batch *batch, const char *path, bool follow)
{
    bool is_in_new_directory = false;
    autofree char *resolved = resolve_in_batch(batch, path, follow, &is_in_new_directory);
    if (!resolved) {
        error_set_errno(batch->err, "cannot reach %s", path);
        return NULL;
    }

    struct batch_file *file = batch_lookup(batch, resolved);
    if (file)
        return file;

    file = add_file(batch, TAKE(resolved));
    if (!is_in_new_directory && load_file(batch, file) < 0)
        return NULL;
    return file;
}

static void free_file(void *node)
{
    struct batch_file *file = node;

    free(file->path);
    free(file->staged_path);
    free(file);
}

void batch_free(struct batch *batch)
{
    tdestroy(batch->files_by_path, free_file);
    free(batch->files);

    for (size_t i = 0; i < batch->contents_count; i++) {
        buf_free(batch->contents[i]);
        free(batch->contents[i]);
    }
    free(batch->contents);
}
