/* The operation watch: puts an inotify watch on every directory of a tree, and reports the events
 * until the client leaves or the tree is gone. The temporary names of other file jobs are hidden,
 * so that their atomic writes look like plain ones. */
#include "project/fs/operations.h"

#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "project/fs/paths.h"
#include "project/fs/temp_names.h"
#include "project/fs/watch_table.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    RENAME_WAIT_MS = 20, /* for the IN_MOVED_TO that belongs to an IN_MOVED_FROM */
    EVENT_BUFFER_SIZE = 64 << 10,
    WATCH_MASK = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF |
                 IN_MOVE_SELF | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK,
};

/* An IN_MOVED_FROM whose IN_MOVED_TO has not come yet. */
struct pending_rename {
    char *from; /* NULL if there is none */
    uint32_t type;
    uint32_t cookie;
};

struct watch {
    const char *target; /* the directory or file that the client has asked for */
    const char *top;    /* the same directory, or the one that holds the file */
    bool is_single_file;
    bool top_is_gone;

    int inotify;
    struct watch_table directories;
    struct pending_rename rename;
    struct error *err;
};

/* The context of a walk that adds watches. */
struct subtree {
    struct watch *watch;
    bool is_new;
};

/* `type` is S_IFDIR or S_IFREG. `from` is the old path of a renamed file, and otherwise NULL. */
static void report(const struct watch *watch, enum fs_event event, uint32_t type, const char *path,
                   const char *from)
{
    bool concerns_target = path_within(path, watch->target) || text_is(from, watch->target);
    if (!concerns_target || fs_is_temp_name(path))
        return;

    const char *name = path_below(path, watch->top);
    if (!name || *name == '\0')
        name = ".";
    fs_send_item((struct fs_item){.event = event, .mode = type}, name, path, from);
}

/* Returns TREE_CONTINUE if the directory is now watched, and TREE_SKIP if it is passed over. */
static int watch_directory(struct watch *watch, const char *path)
{
    bool is_top = text_is(path, watch->top);
    if (!is_top && (watch->is_single_file || fs_is_temp_name(path)))
        return TREE_SKIP;

    int wd = inotify_add_watch(watch->inotify, path, WATCH_MASK);
    if (wd >= 0) {
        watch_table_put(&watch->directories, wd, path);
        return TREE_CONTINUE;
    }

    if (errno == ENOSPC) {
        (void)fs_fail(watch->err, ENOSPC, "too many folders to watch");
        return fail_hint(watch->err,
                         "watch less, or raise fs.inotify.max_user_watches on the host");
    }
    if (is_top)
        return fail_errno(watch->err, "cannot watch %s", path);
    return TREE_SKIP;
}

static int subtree_visit(struct tree_entry *entry, void *context)
{
    const struct subtree *subtree = context;
    bool is_directory = S_ISDIR(entry->info.st_mode);

    /* What a new directory has gained before it was watched has caused no event. */
    if (subtree->is_new && entry->depth > 0)
        report(subtree->watch, FS_CREATED, is_directory ? S_IFDIR : S_IFREG, entry->path, NULL);

    if (is_directory || entry->depth == 0)
        return watch_directory(subtree->watch, entry->path);
    return TREE_CONTINUE;
}

/* The tree changes during the walk, so whatever cannot be reached is passed over. */
static int subtree_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    const struct subtree *subtree = context;

    bool is_too_large = problem == TREE_CANNOT_LIST && errno == EFBIG;
    bool top_is_missing = problem == TREE_CANNOT_STAT && text_is(entry->path, subtree->watch->top);
    if (is_too_large || top_is_missing)
        return fail_errno(subtree->watch->err, "cannot watch %s", entry->path);
    return TREE_CONTINUE;
}

/* Watches a directory and all below it. With `is_new`, also reports its contents as created. */
static int watch_subtree(struct watch *watch, const char *path, bool is_new)
{
    static const struct tree_visitor visitor = {
        .visit = subtree_visit,
        .on_problem = subtree_problem,
        .max_depth = PATH_MAX,
        .max_entries = FS_DIRECTORY_ENTRIES_MAX,
        .by_path = true,
    };
    struct subtree subtree = {.watch = watch, .is_new = is_new};

    return tree_walk(AT_FDCWD, path, &visitor, &subtree);
}

static void unwatch_subtree(struct watch *watch, const char *path)
{
    for (size_t i = watch->directories.count; i > 0; i--) {
        struct watched_directory *directory = &watch->directories.items[i - 1];
        if (!path_within(directory->path, path))
            continue;

        inotify_rm_watch(watch->inotify, directory->wd);
        watch_table_remove(&watch->directories, directory);
    }
}

/* Watches follow a renamed directory by themselves, so only their recorded paths must change. */
static void rename_subtree(struct watch *watch, const char *from, const char *to)
{
    for (size_t i = 0; i < watch->directories.count; i++) {
        struct watched_directory *directory = &watch->directories.items[i];
        const char *rest = path_below(directory->path, from);
        if (!rest)
            continue;

        char *new_path = path_join(to, rest);
        free(directory->path);
        directory->path = new_path;
    }
}

/* A rename whose second event does not come has moved the file out of the tree. */
static void expire_pending_rename(struct watch *watch)
{
    autofree char *path = TAKE(watch->rename.from);
    if (!path)
        return;

    if (S_ISDIR(watch->rename.type))
        unwatch_subtree(watch, path);
    report(watch, FS_DELETED, watch->rename.type, path, NULL);
}

/* Handles IN_CREATE and IN_MOVED_TO. */
static int on_appearance(struct watch *watch, const char *path, uint32_t type)
{
    autofree char *from = TAKE(watch->rename.from);
    bool is_from_temp_name = from && fs_is_temp_name(from);
    bool is_new = !from || is_from_temp_name;

    if (is_from_temp_name && !S_ISDIR(type))
        report(watch, FS_MODIFIED, type, path, NULL);
    else if (is_new)
        report(watch, FS_CREATED, type, path, NULL);
    else if (fs_is_temp_name(path))
        report(watch, FS_DELETED, type, from, NULL);
    else
        report(watch, FS_RENAMED, type, path, from);

    if (!S_ISDIR(type))
        return 0;

    /* A renamed directory is walked too: it may have left its first name before it was watched. */
    if (!is_new)
        rename_subtree(watch, from, path);
    return watch_subtree(watch, path, is_new);
}

/* The kernel's events call a file that has no name yet by its inode number, as in "#123". */
static bool is_unnamed_file(const char *path)
{
    struct stat info;
    return path_name(path)[0] == '#' && lstat(path, &info) < 0;
}

/* Handles an event about an entry of a watched directory. */
static int on_entry_event(struct watch *watch, const char *directory,
                          const struct inotify_event *event)
{
    autofree char *path = path_join(directory, event->name);
    uint32_t type = event->mask & IN_ISDIR ? S_IFDIR : S_IFREG;

    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        return on_appearance(watch, path, type);

    if (event->mask & IN_MOVED_FROM) {
        watch->rename.from = TAKE(path);
        watch->rename.type = type;
        watch->rename.cookie = event->cookie;
    } else if (event->mask & IN_DELETE) {
        report(watch, FS_DELETED, type, path, NULL);
    } else if (!is_unnamed_file(path)) {
        report(watch, FS_MODIFIED, type, path, NULL);
    }
    return 0;
}

static int on_event(struct watch *watch, const struct inotify_event *event)
{
    bool completes_rename = (event->mask & IN_MOVED_TO) && event->cookie == watch->rename.cookie;
    if (!completes_rename)
        expire_pending_rename(watch);

    /* Some of the lost events may have been about new directories. */
    if (event->mask & IN_Q_OVERFLOW) {
        report(watch, FS_OVERFLOW, 0, watch->target, NULL);
        return watch_subtree(watch, watch->top, false);
    }

    struct watched_directory *directory = watch_table_find(&watch->directories, event->wd);
    if (!directory)
        return 0;
    if (event->len > 0)
        return on_entry_event(watch, directory->path, event);

    /* The event is about the directory itself. IN_IGNORED says that its watch has ended. */
    if ((event->mask & (IN_IGNORED | IN_MOVE_SELF)) && text_is(directory->path, watch->top))
        watch->top_is_gone = true;
    if (event->mask & IN_IGNORED)
        watch_table_remove(&watch->directories, directory);
    return 0;
}

static int read_events(struct watch *watch)
{
    _Alignas(struct inotify_event) char buffer[EVENT_BUFFER_SIZE];

    ssize_t len = read(watch->inotify, buffer, sizeof(buffer));
    if (len < 0 && errno != EINTR)
        return fail_errno(watch->err, "cannot watch %s", watch->target);

    ssize_t offset = 0;
    while (offset < len && !watch->top_is_gone) {
        const struct inotify_event *event = (const void *)(buffer + offset);
        if (on_event(watch, event) < 0)
            return -1;
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
    return 0;
}

static int report_events(struct watch *watch)
{
    while (!watch->top_is_gone) {
        struct pollfd fds[] = {
            {.fd = STDIN_FILENO, .events = POLLIN},
            {.fd = watch->inotify, .events = POLLIN},
        };
        int ready = poll(fds, COUNT(fds), watch->rename.from ? RENAME_WAIT_MS : -1);
        if (ready < 0 && errno != EINTR)
            return fail_errno(watch->err, "cannot watch %s", watch->target);

        /* The client sends nothing more, so this means that it has left. */
        if (fds[0].revents)
            return 0;

        if (ready == 0)
            expire_pending_rename(watch);
        if (ready > 0 && read_events(watch) < 0)
            return -1;
    }

    report(watch, FS_DELETED, watch->is_single_file ? S_IFREG : S_IFDIR, watch->target, NULL);
    return 0;
}

static void watch_free(struct watch *watch)
{
    watch_table_free(&watch->directories);
    free(watch->rename.from);
    fd_close(&watch->inotify);
}

int fs_watch(struct fs_call *call)
{
    const char *path = call->paths.items[0];

    autofree char *target = fs_resolve(path, true);
    if (!target)
        return fail_errno(&call->err, "cannot watch %s", path);

    struct stat info;
    if (stat(target, &info) < 0)
        return fail_errno(&call->err, "cannot watch %s", path);

    /* inotify does not report the removal of a directory while a process is in it. */
    if (chdir("/") < 0)
        return fail_errno(&call->err, "cannot watch %s", path);

    CLEANUP(watch_free) struct watch watch = {.target = target, .top = target, .err = &call->err};
    watch.inotify = inotify_init1(IN_CLOEXEC);
    if (watch.inotify < 0)
        return fail_errno(&call->err, "cannot watch %s (see fs.inotify.max_user_instances)", path);

    /* A file is watched through its directory, because editors replace it. */
    autofree char *parent = path_parent(target);
    if (!S_ISDIR(info.st_mode)) {
        watch.is_single_file = true;
        watch.top = parent;
    }

    if (watch_subtree(&watch, watch.top, false) < 0)
        return -1;
    report(&watch, FS_READY, 0, target, NULL);
    return report_events(&watch);
}
