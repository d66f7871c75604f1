/* watch: inotify on every folder of a tree. */
#include "project/fs/serve.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    SECOND_HALF_MS = 20, /* how long the end of a rename is waited for */
    EVENTS = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF |
             IN_MOVE_SELF | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK,
};

struct folder {
    int id;
    char *path;
};

struct tree {
    int inotify;
    const char *root;       /* what was asked for */
    const char *top;        /* the same, or the folder of a single file */
    struct folder *folders; /* sorted by id; as many as the kernel allows */
    size_t count;
    char *leaving; /* the first half of a rename */
    uint32_t cookie, leaving_mode;
    bool is_gone;
    struct error *err;
};

static size_t position(const struct tree *tree, int id)
{
    size_t low = 0;
    for (size_t high = tree->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (tree->folders[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct folder *find(const struct tree *tree, int id)
{
    size_t at = position(tree, id);
    return at < tree->count && tree->folders[at].id == id ? &tree->folders[at] : NULL;
}

static void remember(struct tree *tree, int id, const char *path)
{
    size_t at = position(tree, id);
    if (find(tree, id)) {
        free(tree->folders[at].path);
    } else {
        tree->folders = xresize(tree->folders, tree->count + 1, sizeof(*tree->folders));
        memmove(tree->folders + at + 1, tree->folders + at,
                (tree->count++ - at) * sizeof(*tree->folders));
    }
    tree->folders[at] = (struct folder){id, xstrdup(path)};
}

static void forget(struct tree *tree, struct folder *folder)
{
    free(folder->path);
    memmove(folder, folder + 1, (size_t)(tree->folders + --tree->count - folder) * sizeof(*folder));
}

static void tell(const struct tree *tree, enum fs_news news, uint32_t mode, const char *path,
                 const char *from)
{
    if ((path_within(path, tree->root) || text_is(from, tree->root)) && !fs_is_passing(path)) {
        const char *name = path_below(path, tree->top);
        fs_tell((struct fs_item){.news = news, .mode = mode}, name && *name ? name : ".", path,
                from);
    }
}

/* What a new folder has gained before its watch was there has no event, so it is `announced`. */
static int add(struct tree *tree, const char *path, bool announced)
{
    bool is_top = text_is(path, tree->top);
    if (!is_top && (tree->root != tree->top || fs_is_passing(path)))
        return 0;
    int id = inotify_add_watch(tree->inotify, path, EVENTS);
    if (id < 0 && errno == ENOSPC)
        return fs_fail(tree->err, ENOSPC,
                       "too many folders to watch; watch less, or raise "
                       "fs.inotify.max_user_watches on the host");
    if (id < 0)
        return is_top ? fail_errno(tree->err, "cannot watch %s", path) : 0;
    remember(tree, id, path);
    autostrv struct strv names = {0};
    if (dir_list_at(AT_FDCWD, path, FS_FOLDER_ENTRIES_MAX, &names) < 0)
        return errno == EFBIG ? fail_errno(tree->err, "cannot watch %s", path) : 0;
    strv_each (name, &names) {
        autofree char *entry = path_join(path, name);
        struct stat info;
        if (lstat(entry, &info) < 0)
            continue;
        if (announced)
            tell(tree, FS_CREATED, S_ISDIR(info.st_mode) ? S_IFDIR : S_IFREG, entry, NULL);
        if (S_ISDIR(info.st_mode) && add(tree, entry, announced) < 0)
            return -1;
    }
    return 0;
}

/* Follows a folder to its new name, or with `to` NULL lets go of it. */
static void follow(struct tree *tree, const char *from, const char *to)
{
    for (size_t i = tree->count; i-- > 0;) {
        struct folder *folder = &tree->folders[i];
        const char *rest = path_below(folder->path, from);
        if (rest && to) {
            autofree char *old = folder->path;
            folder->path = path_join(to, rest);
        } else if (rest) {
            inotify_rm_watch(tree->inotify, folder->id);
            forget(tree, folder);
        }
    }
}

/* A rename without a second half has led out of the tree. */
static void settle(struct tree *tree)
{
    autofree char *path = TAKE(tree->leaving);
    if (path && S_ISDIR(tree->leaving_mode))
        follow(tree, path, NULL);
    if (path)
        tell(tree, FS_DELETED, tree->leaving_mode, path, NULL);
}

static int on_arrival(struct tree *tree, const char *path, uint32_t mode)
{
    autofree char *from = TAKE(tree->leaving);
    bool is_new = !from || fs_is_passing(from);
    if (is_new)
        tell(tree, from && !S_ISDIR(mode) ? FS_MODIFIED : FS_CREATED, mode, path, NULL);
    else if (fs_is_passing(path))
        tell(tree, FS_DELETED, mode, from, NULL);
    else
        tell(tree, FS_RENAMED, mode, path, from);
    if (!S_ISDIR(mode))
        return 0;
    if (!is_new)
        follow(tree, from, path);
    /* Also after a rename: the folder may have left its first name before it could be watched. */
    return add(tree, path, is_new);
}

/* The kernel calls a file without a name by its inode, as "#123". */
static bool is_unnamed(const char *path)
{
    struct stat info;
    return *path_name(path) == '#' && lstat(path, &info) < 0;
}

static int on_event(struct tree *tree, const struct inotify_event *event)
{
    if (!(event->mask & IN_MOVED_TO) || event->cookie != tree->cookie)
        settle(tree);
    if (event->mask & IN_Q_OVERFLOW) {
        tell(tree, FS_OVERFLOW, 0, tree->root, NULL);
        return add(tree, tree->top, false);
    }
    struct folder *folder = find(tree, event->wd);
    if (folder && (event->mask & (IN_IGNORED | IN_MOVE_SELF)) && text_is(folder->path, tree->top))
        tree->is_gone = true;
    if (folder && (event->mask & IN_IGNORED))
        forget(tree, folder);
    if (!folder || !event->len)
        return 0;
    autofree char *path = path_join(folder->path, event->name);
    uint32_t mode = event->mask & IN_ISDIR ? S_IFDIR : S_IFREG;
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        return on_arrival(tree, path, mode);
    if (event->mask & IN_MOVED_FROM) {
        tree->leaving = TAKE(path);
        tree->leaving_mode = mode;
        tree->cookie = event->cookie;
        return 0;
    }
    if ((event->mask & IN_DELETE) || !is_unnamed(path))
        tell(tree, event->mask & IN_DELETE ? FS_DELETED : FS_MODIFIED, mode, path, NULL);
    return 0;
}

static int relay(struct tree *tree)
{
    _Alignas(struct inotify_event) char block[65536];
    while (!tree->is_gone) {
        struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {tree->inotify, POLLIN, 0}};
        int ready = poll(watched, COUNT(watched), tree->leaving ? SECOND_HALF_MS : -1);
        if (watched[0].revents)
            return 0;
        if (ready == 0)
            settle(tree);
        ssize_t len = ready > 0 ? read(tree->inotify, block, sizeof(block)) : ready;
        if (len < 0 && errno != EINTR)
            return fail_errno(tree->err, "cannot watch %s", tree->root);
        for (ssize_t at = 0; at < len && !tree->is_gone;) {
            const struct inotify_event *event = (const void *)(block + at);
            at += (ssize_t)(sizeof(*event) + event->len);
            if (on_event(tree, event) < 0)
                return -1;
        }
    }
    tell(tree, FS_DELETED, tree->root == tree->top ? S_IFDIR : S_IFREG, tree->root, NULL);
    return 0;
}

static void tree_free(struct tree *tree)
{
    while (tree->count)
        free(tree->folders[--tree->count].path);
    free(tree->folders);
    free(tree->leaving);
    fd_close(&tree->inotify);
}

int fs_watch(struct fs_call *call)
{
    const char *path = call->paths.items[0];
    struct stat info;
    autofree char *root = fs_locate(path, true);
    /* A folder that somebody is in does not tell of its removal. */
    if (!root || stat(root, &info) < 0 || chdir("/") < 0)
        return fail_errno(&call->err, "cannot watch %s", path);
    /* A file is watched through its folder, since editors replace it. */
    autofree char *parent = S_ISDIR(info.st_mode) ? NULL : path_parent(root);
    CLEANUP(tree_free)
    struct tree tree = {.inotify = inotify_init1(IN_CLOEXEC),
                        .root = root,
                        .top = parent ? parent : root,
                        .err = &call->err};
    if (tree.inotify < 0)
        return fail_errno(&call->err, "cannot watch %s (see fs.inotify.max_user_instances)", path);
    if (add(&tree, tree.top, false) < 0)
        return -1;
    tell(&tree, FS_READY, 0, root, NULL);
    return relay(&tree);
}
