/* Lists a scope. Threads take folders from one stack and build a tree, which becomes the catalog.
 */
#include "project/snapshot/scan_parts.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OVER_BUDGET_MS = 1000, /* how long it goes on, to find the largest folders */
    PATH_BYTES_MAX = 1 << 30,
    MARKED_MAX = 8192,
    APART_MAX = 8,
};

struct item {
    struct entry entry; /* its path is only the name; without a mode it is left out */
    struct folder *folder;
};

struct folder {
    char *path;
    struct item *self;
    struct folder *parent;
    struct folder *next; /* on the stack */
    dev_t device;
    enum scan_medium medium;
    bool is_whole; /* see scope_keeps_whole */
    struct item *items;
    size_t count, flattened;
    char *names;
};

struct walk {
    struct scan *scan;
    const struct scope *scope;
    struct strv markers;
    struct stat apart[APART_MAX]; /* the skipped folders outside the project, such as the store */
    size_t apart_count;
    _Atomic uint64_t entries, path_bytes;
    int64_t deadline;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct folder *stack;
    unsigned busy;
};

struct walker {
    struct walk *walk;
    struct buf path, names;
    struct folder *found; /* not yet on the stack */
    const struct folder *open;
    int fd;
};

/* A bind mount can give one of these a name in the scope. */
static bool is_apart(const struct walk *walk, const struct stat *info)
{
    for (size_t i = 0; i < walk->apart_count; i++)
        if (walk->apart[i].st_ino == info->st_ino && walk->apart[i].st_dev == info->st_dev)
            return true;
    return false;
}

/* Returns the item's folder, if it is one that can be entered. */
static struct folder *take_status(const struct walk *walk, struct item *item,
                                  const struct stat *info, const char *path, struct folder *parent)
{
    if (S_ISREG(info->st_mode) || S_ISLNK(info->st_mode) || S_ISDIR(info->st_mode))
        scan_set_status(&item->entry, info);
    if (!S_ISDIR(info->st_mode))
        return NULL;
    if (strlen(path) + 1 + NAME_MAX >= SCAN_PATH_MAX || (parent && is_apart(walk, info))) {
        item->entry.flags |= ENTRY_UNREAD;
        return NULL;
    }
    bool is_whole = (parent && parent->is_whole) || scope_keeps_whole(walk->scope, path);
    item->folder = xalloc(sizeof(struct folder));
    *item->folder =
        (struct folder){xstrdup(path), item, parent, .device = info->st_dev, .is_whole = is_whole};
    return item->folder;
}

/* A folder that a snapshot has covered stays covered, so a box gains nothing by a marker. */
static bool is_marked(struct walk *walk, int parent, const char *path)
{
    const struct scan_request *request = walk->scan->request;
    struct stat info;
    strv_each (marker, &walk->markers) {
        if (!path_within(marker, path_name(path)) ||
            (request->known && catalog_find(request->known, path)))
            continue;
        autoclose int fd = file_open(parent, marker, O_PATH, 0);
        if (fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
            continue;
        pthread_mutex_lock(&walk->lock);
        bool has_room = request->marked->count < MARKED_MAX && strlen(path) < NAME_MAX;
        if (has_room)
            strv_add(request->marked, path);
        pthread_mutex_unlock(&walk->lock);
        return has_room;
    }
    return false;
}

static void visit(struct walker *walker, struct folder *folder, struct item *item)
{
    struct walk *walk = walker->walk;
    const char *path = walker->path.data;
    struct stat info;
    if (fstatat(walker->fd, item->entry.path, &info, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0) {
        /* Such as the mount point of a server that is gone. */
        if (scan_trouble(walk->scan, path) == SCAN_UNREADABLE &&
            !scope_leaves_out(walk->scope, path, true, folder->is_whole))
            item->entry = (struct entry){item->entry.path, S_IFDIR, .flags = ENTRY_UNREAD};
        return;
    }
    bool is_folder = S_ISDIR(info.st_mode);
    if (scope_leaves_out(walk->scope, path, is_folder, folder->is_whole) ||
        (walk->scope->roots.count > 1 && strv_has(&walk->scope->roots, path)) ||
        (is_folder && !folder->is_whole && is_marked(walk, walker->fd, path)))
        return;
    if (!is_folder && folder->medium == MEDIUM_UNSTAMPED)
        item->entry.flags = ENTRY_RACY;
    struct folder *below = take_status(walk, item, &info, path, folder);
    if (below) {
        below->next = walker->found;
        walker->found = below;
    }
}

static int read_names(struct walker *walker, struct folder *folder)
{
    _Alignas(struct dirent64) char block[32768];
    struct walk *walk = walker->walk;
    struct scan *scan = walk->scan;
    size_t count = 0;
    buf_truncate(&walker->names, 0);
    for (ssize_t len; !scan->stopped && (len = getdents64(walker->fd, block, sizeof(block)));) {
        if (len < 0)
            return -1;
        size_t before = count;
        for (ssize_t at = 0; at < len;) {
            const struct dirent64 *entry = (const void *)(block + at);
            const char *name = entry->d_name;
            at += entry->d_reclen;
            if (name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2])))
                continue;
            buf_add(&walker->names, name, strlen(name) + 1);
            count++;
        }
        walk->entries += count - before;
        walk->path_bytes += (count - before) * walker->path.len + (size_t)len;
        if (walk->entries > SCAN_ENTRIES_MAX || walk->path_bytes > PATH_BYTES_MAX)
            scan->stopped = true;
    }
    folder->count = count;
    folder->names =
        memcpy(xalloc(walker->names.len + 1), buf_text(&walker->names), walker->names.len);
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void make_items(struct folder *folder)
{
    autofree const char **sorted = xresize(NULL, folder->count + 1, sizeof(char *));
    const char *name = folder->names;
    for (size_t i = 0; i < folder->count; name += strlen(name) + 1)
        sorted[i++] = name;
    qsort(sorted, folder->count, sizeof(char *), compare_names);
    folder->items = xalloc(folder->count * sizeof(struct item) + 1);
    size_t kept = 0;
    /* A name can come twice from a folder that is being changed. */
    for (size_t i = 0; i < folder->count; i++)
        if (!i || strcmp(sorted[i - 1], sorted[i]) != 0)
            folder->items[kept++].entry.path = sorted[i];
    folder->count = kept;
}

static int enter(struct walker *walker, struct folder *folder)
{
    struct scan *scan = walker->walk->scan;
    const struct entry *self = &folder->self->entry;
    /* From the folder above where that is at hand, or a deep tree would take quadratic time. */
    bool is_near = folder->parent && walker->open == folder->parent;
    int fd = scan_enter(scan, is_near ? walker->fd : scan->project,
                        is_near ? self->path : folder->path, folder->path, self->mode);
    if (fd < 0)
        return -1;
    fd_close(&walker->fd);
    walker->fd = fd;
    walker->open = folder;
    bool is_mount = !folder->parent || folder->parent->device != folder->device;
    folder->medium = is_mount ? scan_medium(fd) : folder->parent->medium;
    if (folder->medium == MEDIUM_KERNEL) {
        errno = EPERM;
        return -1;
    }
    bool may_search = (self->mode & 0111) == 0111;
    struct stat info;
    return may_search ? 0 : fstatat(fd, ".", &info, 0);
}

static void list_folder(struct walker *walker, struct folder *folder)
{
    struct scan *scan = walker->walk->scan;
    buf_truncate(&walker->path, 0);
    buf_add_text(&walker->path, folder->path);
    if (*folder->path)
        buf_add_char(&walker->path, '/');
    if (enter(walker, folder) < 0 || read_names(walker, folder) < 0) {
        if (scan_trouble(scan, folder->path) == SCAN_VANISHED)
            folder->self->entry.mode = 0;
        folder->self->entry.flags |= ENTRY_UNREAD;
        return;
    }
    make_items(folder);
    size_t start = walker->path.len;
    uint64_t files = 0, bytes = 0;
    for (size_t i = 0; i < folder->count && !scan->stopped; i++) {
        struct entry *entry = &folder->items[i].entry;
        buf_truncate(&walker->path, start);
        buf_add_text(&walker->path, entry->path);
        visit(walker, folder, &folder->items[i]);
        files += entry->mode && !S_ISDIR(entry->mode);
        bytes += entry->size;
    }
    scan->files += files;
    scan->bytes += bytes;
}

/* Hands in the folders found, and waits for one to list. NULL once there will be none. */
static struct folder *exchange(struct walker *walker, bool was_busy)
{
    struct walk *walk = walker->walk;
    pthread_mutex_lock(&walk->lock);
    walk->busy -= was_busy;
    while (walker->found) {
        struct folder *folder = walker->found;
        walker->found = folder->next;
        folder->next = walk->stack;
        walk->stack = folder;
    }
    while (!walk->stack && walk->busy)
        pthread_cond_wait(&walk->changed, &walk->lock);
    struct folder *folder = walk->scan->stopped ? NULL : walk->stack;
    if (folder) {
        walk->stack = folder->next;
        walk->busy++;
    }
    if (walk->stack || !folder)
        pthread_cond_broadcast(&walk->changed);
    pthread_mutex_unlock(&walk->lock);
    return folder;
}

static void work(void *job, unsigned number)
{
    struct walker walker = {.walk = job, .fd = -1};
    (void)number;
    for (struct folder *folder = NULL; (folder = exchange(&walker, folder));)
        list_folder(&walker, folder);
    fd_close(&walker.fd);
    buf_free(&walker.path);
    buf_free(&walker.names);
}

static void tick(void *job)
{
    struct walk *walk = job;
    struct scan *scan = walk->scan;
    progress_tell(scan->request->progress, "listing", scan->files, scan->bytes, 0);
    if (scan->request->budget && scan->bytes > scan->request->budget &&
        io_clock_ms() > walk->deadline)
        scan->stopped = true;
}

static void add_root(struct walk *walk, const char *path, struct item *item)
{
    const char *name = "";
    struct stat info;
    item->entry.path = path;
    if (*path != '/' && walk->scan->project < 0)
        return;
    autoclose int parent = *path ? scan_open_parent(walk->scan->request->project, path, &name) : -1;
    if ((*path && parent < 0) || fstatat(*path ? parent : walk->scan->project, name, &info,
                                         AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0) {
        if (errno != ELOOP && errno != ENOTDIR && scan_trouble(walk->scan, path) == SCAN_UNREADABLE)
            item->entry = (struct entry){path, S_IFDIR, .flags = ENTRY_UNREAD};
        return;
    }
    if (!S_ISDIR(info.st_mode) && scan_medium(parent) != MEDIUM_PLAIN)
        item->entry.flags = ENTRY_RACY;
    struct folder *folder = take_status(walk, item, &info, path, NULL);
    if (folder) {
        folder->next = walk->stack;
        walk->stack = folder;
    }
}

static void add_entry(const struct item *item, const char *path, struct catalog *catalog)
{
    struct entry entry = item->entry;
    entry.path = path;
    if (entry.mode)
        catalog_add(catalog, &entry);
}

/* Adds a root's tree in the catalog's order and frees it, without recursion. */
static void flatten(const struct item *root, struct catalog *catalog)
{
    autobuf struct buf path = {0};
    add_entry(root, root->entry.path, catalog);
    for (struct folder *folder = root->folder; folder;) {
        if (folder->flattened == folder->count) {
            struct folder *done = folder;
            folder = folder->parent;
            free(done->items);
            free(done->names);
            free(done->path);
            free(done);
            continue;
        }
        const struct item *item = &folder->items[folder->flattened++];
        buf_truncate(&path, 0);
        buf_add_text(&path, folder->path);
        if (path.len)
            buf_add_char(&path, '/');
        buf_add_text(&path, item->entry.path);
        add_entry(item, path.data, catalog);
        if (item->folder)
            folder = item->folder;
    }
}

/* A folder above an inner root may have become a file between the looks at the two. */
static void merge_roots(struct catalog *catalog)
{
    size_t kept = 0;
    catalog_sort(catalog);
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *last = kept ? &catalog->entries[kept - 1] : NULL;
        if (!last || S_ISDIR(last->mode) || !path_within(catalog->entries[i].path, last->path))
            catalog->entries[kept++] = catalog->entries[i];
    }
    catalog->count = kept;
}

bool scan_walk(struct scan *scan, struct catalog *catalog)
{
    const struct strv *roots = &scan->request->scope->roots;
    struct walk walk = {scan, scan->request->scope, .deadline = io_clock_ms() + OVER_BUDGET_MS,
                        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    autofree struct item *tops = xalloc((roots->count + 1) * sizeof(*tops));
    autostrv struct strv seen = {0};
    if (scan->request->marked)
        scope_markers(&walk.markers);
    strv_each (path, &walk.scope->skipped)
        if (*path == '/' && walk.apart_count < APART_MAX)
            walk.apart_count += lstat(path, &walk.apart[walk.apart_count]) == 0;
    for (size_t i = 0; i < roots->count; i++) {
        if (!strv_has(&seen, roots->items[i]))
            add_root(&walk, roots->items[i], &tops[i]);
        strv_add(&seen, roots->items[i]);
    }
    scan_together(&(struct scan_crew){work, tick, &walk}, SCAN_THREADS_MAX);
    for (size_t i = 0; i < roots->count; i++) {
        scan->bytes += tops[i].entry.size;
        flatten(&tops[i], catalog);
    }
    if (roots->count > 1)
        merge_roots(catalog);
    strv_free(&walk.markers);
    return !scan->stopped;
}
