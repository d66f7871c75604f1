/* Copies a local file or directory, within the quota. It walks the source, and the `data` of each
 * directory in that walk holds a descriptor of its copy. */
#include "programs/unpack/unpack.h"

#include "base/files.h"
#include "base/io.h"
#include "base/tree.h"
#include "programs/unpack/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_BLOCK_SIZE = 128 << 10
};

/* Where the copy of an entry goes. */
struct destination {
    int dir;
    const char *name;
};

static struct destination destination_of(const struct unpack *job, const struct tree_entry *entry)
{
    if (!entry->parent)
        return (struct destination){.dir = job->dir, .name = UNPACK_RESULT};

    const int *parent_copy = entry->parent->data;
    return (struct destination){.dir = *parent_copy, .name = entry->name};
}

/* Returns what error messages call an entry. */
static const char *shown_name(const struct tree_entry *entry)
{
    return entry->parent ? entry->relative : "the source";
}

/* The source may be a project that has a box, or may hold the very draft that is being filled. */
static bool is_left_out(const struct tree_entry *entry)
{
    return entry->parent && paths_is_reserved(entry->name);
}

/* Copies at most `size` bytes, which is what was taken from the quota, even if the file grows. */
static int copy_bytes(int from, int to, size_t size)
{
    static char block[COPY_BLOCK_SIZE];

    while (size > 0) {
        ssize_t len = copy_file_range(from, NULL, to, NULL, size, 0);
        if (len <= 0)
            break;
        size -= (size_t)len;
    }

    /* copy_file_range does not work between all file systems. */
    while (size > 0) {
        ssize_t len = read(from, block, size < sizeof(block) ? size : sizeof(block));
        if (len < 0)
            return -1;
        if (len == 0)
            break;

        if (io_write_all(to, block, (size_t)len) < 0)
            return -1;
        size -= (size_t)len;
    }
    return 0;
}

static int copy_file(const struct tree_entry *file, struct destination to)
{
    autoclose int in = file_open(file->dir, file->name, O_RDONLY, 0);
    if (in < 0)
        return -1;

    autoclose int out = file_open(to.dir, to.name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (out < 0)
        return -1;

    if (copy_bytes(in, out, (size_t)file->info.st_size) < 0)
        return -1;
    return fchmod(out, file->info.st_mode & ACCESSPERMS);
}

static int copy_symlink(const struct tree_entry *link, struct destination to)
{
    autofree char *target = file_link_text(link->dir, link->name);
    if (!target)
        return -1;

    return symlinkat(target, to.dir, to.name);
}

static void copy_times(const struct tree_entry *entry, struct destination to)
{
    struct timespec times[] = {entry->info.st_atim, entry->info.st_mtim};

    utimensat(to.dir, to.name, times, AT_SYMLINK_NOFOLLOW);
}

static int charge_quota(struct quota *quota, const struct tree_entry *entry)
{
    /* The top is not a member. */
    if (entry->parent && quota_take(quota, QUOTA_MEMBERS, 1) < 0)
        return -1;

    if (S_ISREG(entry->info.st_mode))
        return quota_take(quota, QUOTA_UNPACKED, (uint64_t)entry->info.st_size);
    return 0;
}

static int visit_entry(struct tree_entry *entry, void *context)
{
    struct unpack *job = context;
    mode_t mode = entry->info.st_mode;
    if (is_left_out(entry))
        return TREE_SKIP;

    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) {
        /* If the top is a special file, it is the mask that hides the real source. */
        if (!entry->parent)
            return fail(&job->err, "the source is hidden from boxes");

        job->special_files++;
        return TREE_CONTINUE;
    }

    if (charge_quota(&job->quota, entry) < 0)
        return TREE_STOP;

    if (S_ISDIR(mode)) {
        entry->max_entries = job->quota.left[QUOTA_MEMBERS];
        return TREE_CONTINUE;
    }

    struct destination to = destination_of(job, entry);
    int result;
    if (S_ISREG(mode))
        result = copy_file(entry, to);
    else
        result = copy_symlink(entry, to);
    if (result < 0)
        return fail_errno(&job->err, "cannot copy '%s'", shown_name(entry));

    copy_times(entry, to);
    return TREE_CONTINUE;
}

static int enter_directory(struct tree_entry *directory, void *context)
{
    struct unpack *job = context;
    struct destination to = destination_of(job, directory);

    autoclose int copy = dir_ensure(to.dir, to.name);
    if (copy < 0)
        return fail_errno(&job->err, "cannot copy '%s'", shown_name(directory));

    /* The owner must be able to fill the copy, whatever the mode of the original is. */
    if (fchmod(copy, (directory->info.st_mode & ACCESSPERMS) | S_IRWXU) < 0)
        return fail_errno(&job->err, "cannot copy '%s'", shown_name(directory));

    int *data = xalloc(sizeof(*data));
    *data = fd_take(&copy);
    directory->data = data;
    return TREE_CONTINUE;
}

/* A directory gets its times last, since filling it changes them. */
static int leave_directory(struct tree_entry *directory, void *context)
{
    copy_times(directory, destination_of(context, directory));
    return TREE_CONTINUE;
}

static void close_copy(void *data)
{
    fd_close(data);
    free(data);
}

static int handle_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    struct unpack *job = context;

    if (problem == TREE_TOO_DEEP)
        return fail(&job->err, "'%.60s...' is more than %d folders deep", shown_name(entry),
                    PATHS_DEPTH_MAX);
    if (problem == TREE_CANNOT_LIST && errno == EFBIG)
        return quota_exceed(&job->quota, QUOTA_MEMBERS);

    if (is_left_out(entry))
        return TREE_CONTINUE;
    return fail_errno(&job->err, "cannot read '%s'", shown_name(entry));
}

int unpack_copy(struct unpack *job, const char *source)
{
    static const struct tree_visitor visitor = {
        .visit = visit_entry,
        .enter = enter_directory,
        .leave = leave_directory,
        .on_problem = handle_problem,
        .free_data = close_copy,
        .max_depth = PATHS_DEPTH_MAX,
    };

    return tree_walk(AT_FDCWD, source, &visitor, job);
}
