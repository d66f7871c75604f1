#include "project/hostruns/folder_index.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "project/hostruns/folder_check.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENTRIES_MAX = 1 << 20,
    DEPTH_MAX = 256,
    BLOCK_SIZE = 32768,
    COARSEST_SECONDS = 2 /* of file systems that keep no fractions */
};

struct walk {
    const struct hostruns_list *list;
    const struct catalog *known;
    const bool *stands; /* for each of the known */
    struct catalog index;
    struct buf path;
    char *block;
    size_t names;
    bool differs;
};

struct entry folder_index_entry(const char *path, const struct stat *info)
{
    struct timespec now, then = info->st_ctim;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    then.tv_sec += then.tv_nsec ? 0 : COARSEST_SECONDS;
    bool is_past =
        then.tv_sec != now.tv_sec ? then.tv_sec < now.tv_sec : then.tv_nsec < now.tv_nsec;
    return (struct entry){.path = path,
                          .mode = info->st_mode & (S_IFMT | ALLPERMS),
                          .flags = is_past ? 0 : ENTRY_RACY,
                          .size = S_ISDIR(info->st_mode) ? 0 : (uint64_t)info->st_size,
                          .inode = info->st_ino,
                          .mtime = info->st_mtim,
                          .ctime = info->st_ctim};
}

bool folder_index_vouches(const struct entry *known, const struct entry *now)
{
    return known && !known->flags && known->mode == now->mode && known->inode == now->inode &&
           known->size == now->size && known->ctime.tv_sec == now->ctime.tv_sec &&
           known->ctime.tv_nsec == now->ctime.tv_nsec;
}

static int compare_names(const void *a, const void *b)
{
    return catalog_compare(*(char *const *)a, *(char *const *)b);
}

/* No box sees the project's .box, and git runs nothing from among its objects. */
static bool is_passed_over(const char *folder, const char *name)
{
    return text_is(name, ".") || text_is(name, "..") || (!*folder && text_is(name, ".box")) ||
           (text_is(name, "objects") && text_is(path_name(folder), ".git"));
}

static bool read_names(struct walk *walk, int dir, struct strv *names)
{
    ssize_t len;
    while ((len = getdents64(dir, walk->block, BLOCK_SIZE)) > 0 && names->count < ENTRIES_MAX) {
        for (ssize_t at = 0; at < len;) {
            const struct dirent64 *item = (const void *)(walk->block + at);
            at += item->d_reclen;
            walk->names++;
            if ((item->d_type == DT_DIR || item->d_type == DT_UNKNOWN ||
                 hostruns_list_is_anchor(walk->list, item->d_name)) &&
                !is_passed_over(buf_text(&walk->path), item->d_name))
                strv_add(names, item->d_name);
        }
    }
    if (names->count)
        qsort(names->items, names->count, sizeof(char *), compare_names);
    return len == 0;
}

/* The first known entry past all that lies below one. */
static const struct entry *past(const struct catalog *known, const struct entry *folder)
{
    const struct entry *at = folder + 1, *end = known->entries + known->count;
    while (at < end && (!*folder->path || path_within(at->path, folder->path)))
        at++;
    return at;
}

static void visit(struct walk *walk, int dir, const char *name, const struct entry *known,
                  int depth);

static void visit_child(struct walk *walk, int dir, const char *name, const struct entry *known,
                        int depth)
{
    size_t len = walk->path.len;
    if (len)
        buf_add_char(&walk->path, '/');
    buf_add_text(&walk->path, name);
    visit(walk, dir, name, known ? known : catalog_find(walk->known, walk->path.data), depth + 1);
    buf_truncate(&walk->path, len);
}

static bool visit_children(struct walk *walk, int parent, const char *name,
                           const struct entry *unchanged, int depth)
{
    const struct entry *end = unchanged ? past(walk->known, unchanged) : NULL;
    autostrv struct strv names = {0};
    if (unchanged && end == unchanged + 1)
        return true;
    autoclose int dir = dir_open(parent, name);
    if (dir < 0)
        return errno == ENOENT;
    if (depth == DEPTH_MAX || walk->index.count >= ENTRIES_MAX ||
        (!unchanged && !read_names(walk, dir, &names)))
        return false;
    for (const struct entry *at = unchanged ? unchanged + 1 : end; at != end;
         at = past(walk->known, at))
        visit_child(walk, dir, path_name(at->path), at, depth);
    strv_each (child, &names)
        visit_child(walk, dir, child, NULL, depth);
    return true;
}

static void visit(struct walk *walk, int dir, const char *name, const struct entry *known,
                  int depth)
{
    const char *path = buf_text(&walk->path);
    bool stands = known && walk->stands[known - walk->known->entries];
    struct stat info;
    if (!stands && fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return;
    if (!stands && !S_ISDIR(info.st_mode)) {
        if (hostruns_list_is_anchor(walk->list, name))
            catalog_add(&walk->index, &(struct entry){.path = path, .mode = S_IFREG});
        return;
    }
    struct entry now = stands ? *known : folder_index_entry(path, &info);
    bool is_unchanged = folder_index_vouches(known, &now);
    size_t at = walk->index.count;
    catalog_add(&walk->index, &now);
    if (!visit_children(walk, dir, name, is_unchanged ? known : NULL, depth) ||
        !(now.mode & S_IXUSR))
        walk->index.entries[at].flags |= ENTRY_UNREAD;
    uint32_t flags = walk->index.entries[at].flags;
    walk->differs |= !is_unchanged && !(known && flags == ENTRY_UNREAD && known->flags == flags);
}

bool folder_index_update(int project, const struct hostruns_list *list, struct catalog *index,
                         size_t *names)
{
    autofree bool *stands = xresize(NULL, index->count + 1, sizeof(*stands));
    *names = 0;
    if (folder_check(project, index, stands))
        return false;
    autofree char *block = xresize(NULL, BLOCK_SIZE, 1);
    struct walk walk = {.list = list, .known = index, .stands = stands, .block = block};
    visit(&walk, project, ".", catalog_find(index, ""), 0);
    buf_free(&walk.path);
    catalog_free(index);
    *index = walk.index;
    *names = walk.names;
    return walk.differs;
}
