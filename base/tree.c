#include "base/tree.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The limits of tree_remove and tree_measure. */
enum {
    DEPTH_MAX = 64,
    ENTRIES_MAX = 1 << 24
};

struct walk {
    const struct tree_visitor *visitor;
    void *context;
    int start; /* the directory that each entry's `path` is relative to */
};

static int walk_entry(const struct walk *walk, struct tree_entry *entry, unsigned char type);

/* Returns -1 if the problem ends the walk. */
static int report_problem(const struct walk *walk, struct tree_entry *entry,
                          enum tree_problem problem)
{
    if (!walk->visitor->on_problem)
        return -1;
    if (walk->visitor->on_problem(entry, problem, walk->context) == TREE_STOP)
        return -1;
    return 0;
}

static int run_callback(const struct walk *walk, int (*callback)(struct tree_entry *, void *),
                        struct tree_entry *entry)
{
    if (!callback)
        return TREE_CONTINUE;
    return callback(entry, walk->context);
}

/* `type` is the directory entry's d_type. */
static int stat_entry(const struct walk *walk, struct tree_entry *entry, unsigned char type)
{
    const int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;

    if (walk->visitor->skip_stat && type != DT_UNKNOWN) {
        entry->info.st_mode = DTTOIF(type);
        return 0;
    }

    if (walk->visitor->by_path)
        return fstatat(walk->start, entry->path, &entry->info, flags);
    return fstatat(entry->dir, entry->name, &entry->info, flags);
}

static int open_directory(const struct walk *walk, const struct tree_entry *directory)
{
    if (walk->visitor->by_path)
        return dir_open(walk->start, directory->path);
    return dir_open(directory->dir, directory->name);
}

static int walk_child(const struct walk *walk, struct tree_entry *parent,
                      const struct dir_entry *listed)
{
    autofree char *path = path_join(parent->path, listed->name);

    /* The relative path is the end of the whole one. */
    size_t top_len = strlen(path) - strlen(listed->name);
    if (parent->depth > 0)
        top_len = (size_t)(parent->relative - parent->path);

    struct tree_entry child = {
        .dir = parent->fd,
        .name = listed->name,
        .path = path,
        .relative = path + top_len,
        .depth = parent->depth + 1,
        .parent = parent,
        .fd = -1,
        .max_entries = walk->visitor->max_entries,
    };
    return walk_entry(walk, &child, listed->type);
}

/* Leaves `directory->fd` for the caller to close. */
static int walk_directory(const struct walk *walk, struct tree_entry *directory)
{
    const struct tree_visitor *visitor = walk->visitor;

    if (directory->depth >= visitor->max_depth) {
        errno = ELOOP;
        return report_problem(walk, directory, TREE_TOO_DEEP);
    }

    directory->fd = open_directory(walk, directory);
    if (directory->fd < 0)
        return report_problem(walk, directory, TREE_CANNOT_OPEN);

    autolisting struct dir_listing listing = {0};
    if (dir_read(directory->fd, directory->max_entries, &listing) < 0)
        return report_problem(walk, directory, TREE_CANNOT_LIST);
    if (!visitor->unsorted)
        dir_listing_sort(&listing);
    directory->count = listing.count;

    int next = run_callback(walk, visitor->enter, directory);
    if (next != TREE_CONTINUE)
        return next;
    if (visitor->by_path)
        fd_close(&directory->fd);

    for (size_t i = 0; i < listing.count; i++) {
        if (walk_child(walk, directory, &listing.entries[i]) < 0)
            return -1;
    }

    return run_callback(walk, visitor->leave, directory);
}

static int walk_entry(const struct walk *walk, struct tree_entry *entry, unsigned char type)
{
    int next;

    if (stat_entry(walk, entry, type) < 0) {
        next = report_problem(walk, entry, TREE_CANNOT_STAT);
    } else {
        next = run_callback(walk, walk->visitor->visit, entry);
        if (next == TREE_CONTINUE && S_ISDIR(entry->info.st_mode))
            next = walk_directory(walk, entry);
    }

    int saved_errno = errno;
    fd_close(&entry->fd);
    if (entry->data && walk->visitor->free_data)
        walk->visitor->free_data(entry->data);
    errno = saved_errno;

    return next == TREE_STOP ? -1 : 0;
}

int tree_skip_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    (void)entry;
    (void)problem;
    (void)context;
    return TREE_CONTINUE;
}

int tree_skip_missing(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    (void)entry;
    (void)problem;
    (void)context;
    return errno == ENOENT ? TREE_CONTINUE : TREE_STOP;
}

int tree_walk(int dir, const char *name, const struct tree_visitor *visitor, void *context)
{
    struct walk walk = {.visitor = visitor, .context = context, .start = dir};
    struct tree_entry top = {
        .dir = dir,
        .name = name,
        .path = name,
        .relative = "",
        .fd = -1,
        .max_entries = visitor->max_entries,
    };

    return walk_entry(&walk, &top, DT_UNKNOWN);
}

/* Removal works to any depth with a bounded number of descriptors: a directory at DEPTH_MAX is
 * moved up into the top, where the next pass finds it. */
struct removal {
    int top;
    unsigned moved_up; /* counts the names that have been tried for such directories */
};

/* Makes a directory writable, and returns an O_PATH descriptor for it. Some tools, such as module
 * caches, make their directories read-only. */
static int make_writable(int dir, const char *name)
{
    int handle = file_open(dir, name, O_PATH | O_DIRECTORY, 0);
    if (handle < 0)
        return -1;

    chmod(fd_path(handle).text, 0700);
    return handle;
}

static int move_up(struct removal *removal, const struct tree_entry *directory)
{
    for (;;) {
        autofree char *new_name = xformat(".deep%u", removal->moved_up);
        removal->moved_up++;

        if (renameat(directory->dir, directory->name, removal->top, new_name) == 0)
            return TREE_SKIP;

        bool name_is_taken = errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR;
        if (!name_is_taken)
            return TREE_STOP;
    }
}

static int remove_visit(struct tree_entry *entry, void *context)
{
    if (entry->depth == 0)
        return TREE_CONTINUE;

    if (unlinkat(entry->dir, entry->name, 0) == 0 || errno == ENOENT)
        return TREE_SKIP;
    if (errno != EISDIR)
        return TREE_STOP;

    /* It is a directory now, whatever it was when its parent was listed. */
    entry->info.st_mode = S_IFDIR;
    autoclose int handle = make_writable(entry->dir, entry->name);
    if (handle < 0)
        return TREE_STOP;

    if (entry->depth == DEPTH_MAX)
        return move_up(context, entry);
    return TREE_CONTINUE;
}

static int remove_leave(struct tree_entry *directory, void *context)
{
    (void)context;

    if (directory->depth == 0)
        return TREE_CONTINUE;
    return unlinkat(directory->dir, directory->name, AT_REMOVEDIR);
}

static int remove_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    (void)entry;
    (void)context;

    bool is_gone = problem == TREE_CANNOT_STAT && errno == ENOENT;
    return is_gone ? TREE_CONTINUE : TREE_STOP;
}

int tree_remove(int dir, const char *name)
{
    static const struct tree_visitor visitor = {
        .visit = remove_visit,
        .leave = remove_leave,
        .on_problem = remove_problem,
        .max_depth = DEPTH_MAX,
        .max_entries = ENTRIES_MAX,
        .skip_stat = true,
    };

    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;

    autoclose int top = make_writable(dir, name);
    if (top < 0)
        return -1;

    /* Repeat until a pass has moved nothing up. */
    struct removal removal = {.top = top};
    unsigned moved_before;
    do {
        moved_before = removal.moved_up;
        if (tree_walk(top, ".", &visitor, &removal) < 0)
            return -1;
    } while (removal.moved_up != moved_before);

    return unlinkat(dir, name, AT_REMOVEDIR);
}

struct measurement {
    int64_t deadline;
    struct tree_usage sum;
};

static int check_deadline(const struct measurement *measurement)
{
    if (io_clock_ms() <= measurement->deadline)
        return TREE_CONTINUE;

    errno = ETIMEDOUT;
    return TREE_STOP;
}

static int measure_visit(struct tree_entry *entry, void *context)
{
    struct measurement *measurement = context;

    measurement->sum.bytes += (uint64_t)entry->info.st_blocks * S_BLKSIZE;
    if (S_ISREG(entry->info.st_mode))
        measurement->sum.files++;

    return check_deadline(measurement);
}

static int measure_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    (void)entry;
    (void)problem;

    return check_deadline(context);
}

int tree_measure(int dir, const char *name, int64_t deadline, struct tree_usage *usage)
{
    static const struct tree_visitor visitor = {
        .visit = measure_visit,
        .on_problem = measure_problem,
        .max_depth = DEPTH_MAX,
        .max_entries = ENTRIES_MAX,
    };
    struct measurement measurement = {.deadline = deadline, .sum = *usage};

    if (tree_walk(dir, name, &visitor, &measurement) < 0)
        return -1;

    *usage = measurement.sum;
    return 0;
}
