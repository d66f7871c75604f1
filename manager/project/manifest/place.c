#include "project/manifest/place.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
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

static int inspect_file(const struct tree_entry *file, struct inspection *inspection)
{
    if (quota_take(inspection->quota, QUOTA_UNPACKED, (uint64_t)file->info.st_size) < 0)
        return TREE_STOP;

    mode_t mode = file->info.st_mode;
    if (!(mode & (S_ISUID | S_ISGID | S_ISVTX)))
        return TREE_CONTINUE;

    if (fchmodat(file->dir, file->name, mode & ACCESSPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(inspection->err, "cannot set the mode of '%s'", file->name);
    return TREE_CONTINUE;
}

static int inspect_entry(struct tree_entry *entry, void *context)
{
    struct inspection *inspection = context;
    bool is_top = entry->depth == 0;
    mode_t mode = entry->info.st_mode;

    if (!is_top && paths_is_reserved(entry->name)) {
        inspection->dropped++;
        if (tree_remove(entry->dir, entry->name) < 0)
            return fail_errno(inspection->err, "cannot remove '%s'", entry->name);
        return TREE_SKIP;
    }

    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode))
        return fail(inspection->err, "'%s' is no file, folder or link", entry->name);

    /* The top folder only holds what was fetched, and does not count. */
    bool counts = !is_top || !S_ISDIR(mode);
    if (counts && quota_take(inspection->quota, QUOTA_MEMBERS, 1) < 0)
        return TREE_STOP;

    if (S_ISREG(mode))
        return inspect_file(entry, inspection);

    /* A folder keeps its mode: any setgid bit on it is inherited from the workspace's parent. The
     * walk must list no more of its entries than the quota has left. */
    entry->max_entries = inspection->quota->left[QUOTA_MEMBERS];
    return TREE_CONTINUE;
}

static int on_inspection_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    struct inspection *inspection = context;

    if (problem == TREE_TOO_DEEP)
        return fail(inspection->err, "it is more than %d folders deep", PATHS_DEPTH_MAX);
    if (problem == TREE_CANNOT_LIST && errno == EFBIG)
        return quota_exceed(inspection->quota, QUOTA_MEMBERS);
    return fail_errno(inspection->err, "cannot read '%s'", entry->name);
}

int place_inspect(int folder, const char *name, struct quota *quota, unsigned *dropped,
                  struct error *err)
{
    static const struct tree_visitor visitor = {
        .visit = inspect_entry,
        .on_problem = on_inspection_problem,
        .max_depth = PATHS_DEPTH_MAX + 1,
    };
    struct inspection inspection = {.quota = quota, .err = err};
    if (tree_walk(folder, name, &visitor, &inspection) < 0)
        return -1;

    *dropped = inspection.dropped;
    return 0;
}

static int merge(int from, const char *name, int to, const char *path, struct error *err);

/* Merges each entry of the folder `name` in `from` into the folder `to`, whose path is `path`. */
static int merge_contents(int from, const char *name, int to, const char *path, struct error *err)
{
    autoclose int folder = dir_open(from, name);
    if (folder < 0 && errno == ENOTDIR)
        return fail(err, "a file needs a name as its \"path\"");

    autostrv struct strv names = {0};
    if (folder < 0 || dir_list(folder, SIZE_MAX, &names) < 0)
        return fail_errno(err, "cannot read '%s'", path);

    strv_each (child, &names) {
        autofree char *child_path = path_join(path, child);
        if (merge(folder, child, to, child_path, err) < 0)
            return -1;
    }
    return 0;
}

/* Moves `name` in `from` to `path`. `to` is the folder that holds the last part of `path`. */
static int merge(int from, const char *name, int to, const char *path, struct error *err)
{
    const char *new_name = path_name(path);

    struct stat incoming;
    if (fstatat(from, name, &incoming, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot read '%s'", path);

    struct stat existing;
    bool exists = fstatat(to, new_name, &existing, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && text_is(new_name, ".git"))
        return fail(err, "'%s' is there already; give each repository a folder of its own", path);

    if (exists && S_ISDIR(incoming.st_mode)) {
        autoclose int folder = paths_ensure_dir(to, new_name, NULL, err);
        if (folder < 0)
            return -1;
        return merge_contents(from, name, folder, path, err);
    }

    if (exists && S_ISDIR(existing.st_mode))
        return fail(err, "'%s' is a folder already; give the file a name of its own", path);
    if (renameat(from, name, to, new_name) < 0)
        return fail_errno(err, "cannot write '%s'", path);
    return 0;
}

int place_merge(int folder, const char *name, int top, const char *path, struct error *err)
{
    if (!*path)
        return merge_contents(folder, name, top, path, err);

    autoclose int parent = paths_ensure_parent(top, path, NULL, err);
    if (parent < 0)
        return -1;
    return merge(folder, name, parent, path, err);
}
