#include "project/fs/batch.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int by_place(const void *a, const void *b)
{
    return strcmp(((const struct batch_file *)a)->place, ((const struct batch_file *)b)->place);
}

static struct batch_file *known(const struct batch *batch, const char *place)
{
    struct batch_file key = {.place = (char *)place};
    struct batch_file **node = place ? tfind(&key, &batch->by_place, by_place) : NULL;
    return node ? *node : NULL;
}

const struct buf *batch_keep(struct batch *batch, struct buf *text)
{
    batch->bytes += text->len;
    if (batch->bytes > BATCH_BYTES_MAX) {
        (void)fs_fail(batch->err, EFBIG, "the files add up to over %d MiB; split the patch",
                      BATCH_BYTES_MAX >> 20);
        return NULL;
    }
    struct buf *kept = xalloc(sizeof(*kept));
    *kept = *text;
    *text = (struct buf){0};
    batch->texts = xresize(batch->texts, batch->text_count + 1, sizeof(void *));
    return batch->texts[batch->text_count++] = kept;
}

static int load(struct batch *batch, struct batch_file *file)
{
    autobuf struct buf text = {0};
    if (lstat(file->place, &file->found) < 0) {
        file->found.st_mode = 0;
        return errno == ENOENT ? 0 : fail_errno(batch->err, "cannot read %s", file->place);
    }
    if (S_ISDIR(file->found.st_mode))
        return 0;
    if (S_ISLNK(file->found.st_mode)) {
        autofree char *target = file_link_text(AT_FDCWD, file->place);
        if (!target)
            return fail_errno(batch->err, "cannot read %s", file->place);
        buf_add_text(&text, target);
    } else {
        autoclose int fd = fs_open_file(file->place, &file->found, batch->err);
        if (fd < 0)
            return -1;
        if (io_read_all(fd, BATCH_FILE_MAX, &text) < 0)
            return fail_errno(batch->err, "cannot read %s, of at most %d MiB", file->place,
                              BATCH_FILE_MAX >> 20);
    }
    file->first = (struct batch_version){file->found.st_mode, batch_keep(batch, &text)};
    file->now = file->base = file->first;
    return file->first.contents ? 0 : -1;
}

/* Where the batch removes a file or a link on the way, the disk does not tell where the path
 * leads: a new folder takes that name. */
static char *locate(const struct batch *batch, const char *path, bool follow, bool *is_fresh)
{
    autofree char *place = fs_locate(path, false);
    for (const char *end = path; place && (end = strchr(end + 1, '/'));) {
        autofree char *start = xstrndup(path, (size_t)(end - path));
        autofree char *folder = fs_locate(start, false);
        const struct batch_file *file = known(batch, folder);
        if (!file || S_ISDIR(file->found.st_mode) || !(batch_changes(file) || file->will_go))
            continue;
        autofree char *below = xformat("%s%s", file->place, end), *clean = path_clean(below);
        *is_fresh = true;
        errno = ENOTDIR;
        return (file->now.mode && !file->will_go) || !path_within(clean, file->place) ? NULL
                                                                                      : TAKE(clean);
    }
    const struct batch_file *file = known(batch, place);
    return place && follow && !(file && batch_changes(file)) ? fs_locate(path, true) : TAKE(place);
}

struct batch_file *batch_find(struct batch *batch, const char *path, bool follow)
{
    bool is_fresh = false;
    autofree char *place = locate(batch, path, follow, &is_fresh);
    if (!place) {
        error_set_errno(batch->err, "cannot reach %s", path);
        return NULL;
    }
    struct batch_file *file = known(batch, place);
    if (file)
        return file;
    file = xalloc(sizeof(*file));
    file->place = TAKE(place);
    batch->files = xresize(batch->files, batch->count + 1, sizeof(void *));
    batch->files[batch->count++] = file;
    if (!tsearch(file, &batch->by_place, by_place))
        mem_exhausted();
    return is_fresh || load(batch, file) == 0 ? file : NULL;
}

bool batch_changes(const struct batch_file *file)
{
    return file->now.mode != file->first.mode || file->now.contents != file->first.contents;
}

static void free_file(void *node)
{
    struct batch_file *file = node;
    free(file->place);
    free(file->staged);
    free(file);
}

void batch_free(struct batch *batch)
{
    tdestroy(batch->by_place, free_file);
    for (size_t i = 0; i < batch->text_count; i++) {
        buf_free(batch->texts[i]);
        free(batch->texts[i]);
    }
    free(batch->texts);
    free(batch->files);
}
