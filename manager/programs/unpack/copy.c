/* Copies a local file or folder, within the quota. */
#include "programs/unpack/unpack.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "programs/unpack/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A name in a folder. */
struct spot {
    int folder;
    const char *name;
};

/* Stops at the size that was counted, also if the file grows. */
static int copy_bytes(int from, int to, size_t size)
{
    static char block[1 << 17];
    ssize_t len;
    while (size && (len = copy_file_range(from, NULL, to, NULL, size, 0)) > 0)
        size -= (size_t)len;
    /* Not every pair of file systems can do that. */
    while (size && (len = read(from, block, size < sizeof(block) ? size : sizeof(block)))) {
        if (len < 0 || io_write_all(to, block, (size_t)len) < 0)
            return -1;
        size -= (size_t)len;
    }
    return 0;
}

static int copy_file(struct spot from, struct spot to, const struct stat *info)
{
    autoclose int in = file_open(from.folder, from.name, O_RDONLY, 0);
    autoclose int out =
        in < 0 ? -1 : file_open(to.folder, to.name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (out < 0 || copy_bytes(in, out, (size_t)info->st_size) < 0)
        return -1;
    return fchmod(out, info->st_mode & 0777);
}

static int copy_link(struct spot from, struct spot to)
{
    autofree char *text = file_link_text(from.folder, from.name);
    return text ? symlinkat(text, to.folder, to.name) : -1;
}

static int copy(struct unpack *job, struct spot from, struct spot to, const char *shown, int depth);

static int copy_folder(struct unpack *job, struct spot from, struct spot to, mode_t mode,
                       const char *shown, int depth)
{
    autostrv struct strv names = {0};
    if (depth == PATHS_DEPTH_MAX)
        return fail(&job->err, "'%.60s...' is more than %d folders deep", shown, PATHS_DEPTH_MAX);
    autoclose int in = dir_open(from.folder, from.name);
    if (in < 0 || dir_list(in, job->quota.left[QUOTA_MEMBERS], &names) < 0)
        return errno == EFBIG ? quota_exceed(&job->quota, QUOTA_MEMBERS)
                              : fail_errno(&job->err, "cannot read '%s'", shown);
    autoclose int out = dir_ensure(to.folder, to.name);
    if (out < 0 || fchmod(out, (mode & 0777) | 0700) < 0)
        return fail_errno(&job->err, "cannot copy '%s'", shown);
    strv_each (name, &names) {
        autofree char *below = depth ? path_join(shown, name) : xstrdup(name);
        /* The folder may be a project with a box, or hold the very draft that is being filled. */
        if (!paths_is_reserved(name) &&
            copy(job, (struct spot){in, name}, (struct spot){out, name}, below, depth + 1) < 0)
            return -1;
    }
    return 0;
}

static int copy(struct unpack *job, struct spot from, struct spot to, const char *shown, int depth)
{
    struct stat info;
    if (fstatat(from.folder, from.name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(&job->err, "cannot read '%s'", shown);
    bool is_file = S_ISREG(info.st_mode);
    if (!is_file && !S_ISDIR(info.st_mode) && !S_ISLNK(info.st_mode)) {
        job->special_files++;
        return depth ? 0 : fail(&job->err, "the source is hidden from boxes");
    }
    if (quota_take(&job->quota, QUOTA_MEMBERS, depth > 0) < 0 ||
        quota_take(&job->quota, QUOTA_UNPACKED, is_file ? (uint64_t)info.st_size : 0) < 0)
        return -1;
    if (S_ISDIR(info.st_mode)) {
        if (copy_folder(job, from, to, info.st_mode, shown, depth) < 0)
            return -1;
    } else if ((is_file ? copy_file(from, to, &info) : copy_link(from, to)) < 0) {
        return fail_errno(&job->err, "cannot copy '%s'", shown);
    }
    utimensat(to.folder, to.name, (struct timespec[]){info.st_atim, info.st_mtim},
              AT_SYMLINK_NOFOLLOW);
    return 0;
}

int unpack_copy(struct unpack *job, const char *source)
{
    return copy(job, (struct spot){AT_FDCWD, source}, (struct spot){job->folder, UNPACK_RESULT},
                "the source", 0);
}
