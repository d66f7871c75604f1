#include "project/manifest/place.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "programs/unpack/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

struct inspection {
    struct quota *quota;
    unsigned dropped;
    struct error *err;
};

static int inspect(struct inspection *job, int folder, const char *name, int depth);

static int inspect_folder(struct inspection *job, int parent, const char *name, int depth)
{
    autoclose int folder = dir_open(parent, name);
    autostrv struct strv names = {0};
    if (depth > PATHS_DEPTH_MAX)
        return fail(job->err, "it is more than %d folders deep", PATHS_DEPTH_MAX);
    if (folder < 0 || dir_list(folder, job->quota->left[QUOTA_MEMBERS], &names) < 0)
        return errno == EFBIG ? quota_exceed(job->quota, QUOTA_MEMBERS)
                              : fail_errno(job->err, "cannot read '%s'", name);
    strv_each (each, &names) {
        bool is_reserved = paths_is_reserved(each);
        job->dropped += is_reserved;
        if (is_reserved && tree_remove(folder, each) < 0)
            return fail_errno(job->err, "cannot remove '%s'", each);
        if (!is_reserved && inspect(job, folder, each, depth + 1) < 0)
            return -1;
    }
    return 0;
}

static int inspect(struct inspection *job, int folder, const char *name, int depth)
{
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(job->err, "cannot read '%s'", name);
    bool is_folder = S_ISDIR(info.st_mode), is_file = S_ISREG(info.st_mode);
    if (!is_folder && !is_file && !S_ISLNK(info.st_mode))
        return fail(job->err, "'%s' is no file, folder or link", name);
    if (quota_take(job->quota, QUOTA_MEMBERS, depth || !is_folder) < 0 ||
        quota_take(job->quota, QUOTA_UNPACKED, is_file ? (uint64_t)info.st_size : 0) < 0)
        return -1;
    /* A folder has its setgid bit from the one that the workspace is made in. */
    if (is_file && (info.st_mode & 07000) &&
        fchmodat(folder, name, info.st_mode & 0777, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(job->err, "cannot set the mode of '%s'", name);
    return is_folder ? inspect_folder(job, folder, name, depth) : 0;
}

int place_inspect(int folder, const char *name, struct quota *quota, unsigned *dropped,
                  struct error *err)
{
    struct inspection job = {quota, 0, err};
    if (inspect(&job, folder, name, 0) < 0)
        return -1;
    *dropped = job.dropped;
    return 0;
}

static int merge(int from, const char *name, int to, const char *path, struct error *err);

static int merge_members(int from, const char *name, int to, const char *path, struct error *err)
{
    autoclose int folder = dir_open(from, name);
    autostrv struct strv names = {0};
    if (folder < 0 && errno == ENOTDIR)
        return fail(err, "a file needs a name as its \"path\"");
    if (folder < 0 || dir_list(folder, SIZE_MAX, &names) < 0)
        return fail_errno(err, "cannot read '%s'", path);
    strv_each (each, &names) {
        autofree char *below = path_join(path, each);
        if (merge(folder, each, to, below, err) < 0)
            return -1;
    }
    return 0;
}

/* `to` is the folder that holds the last part of `path`. */
static int merge(int from, const char *name, int to, const char *path, struct error *err)
{
    struct stat coming, there;
    if (fstatat(from, name, &coming, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot read '%s'", path);
    bool is_taken = fstatat(to, path_name(path), &there, AT_SYMLINK_NOFOLLOW) == 0;
    if (is_taken && text_is(path_name(path), ".git"))
        return fail(err, "'%s' is there already; give each repository a folder of its own", path);
    if (is_taken && S_ISDIR(coming.st_mode)) {
        autoclose int folder = paths_open_folder(to, path_name(path), NULL, err);
        return folder < 0 ? -1 : merge_members(from, name, folder, path, err);
    }
    if (is_taken && S_ISDIR(there.st_mode))
        return fail(err, "'%s' is a folder already; give the file a name of its own", path);
    if (renameat(from, name, to, path_name(path)) < 0)
        return fail_errno(err, "cannot write '%s'", path);
    return 0;
}

int place_merge(int folder, const char *name, int top, const char *path, struct error *err)
{
    if (!*path)
        return merge_members(folder, name, top, path, err);
    autoclose int parent = paths_open_parent(top, path, NULL, err);
    return parent < 0 ? -1 : merge(folder, name, parent, path, err);
}
