#include "project/hostruns/look.h"

#include "base/files.h"
#include "base/path.h"
#include "project/hostruns/folder_index.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    NAMES_MAX = 100000,
    KEPT_MAX = 32 << 20 /* at one look */
};

static bool get_entry(struct hostruns_tree *tree, const char *path, struct entry *entry)
{
    struct hostruns_look *look = (struct hostruns_look *)tree;
    autoclose int fd = file_open(look->root, path, O_PATH | O_NOFOLLOW, 0);
    struct stat info;
    look->found.is_cut |= fd < 0 && errno == ENAMETOOLONG && strlen(path) >= PATH_MAX;
    if (fd < 0 || fstat(fd, &info) < 0)
        return false;
    *entry = folder_index_entry(path, &info);
    return S_ISREG(info.st_mode) || S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode);
}

static void list_folder(struct hostruns_tree *tree, const char *folder, struct strv *names)
{
    struct hostruns_look *look = (struct hostruns_look *)tree;
    autoclose int dir = dir_open(look->root, *folder ? folder : ".");
    look->found.is_cut |= dir >= 0 && dir_list(dir, NAMES_MAX, names) < 0;
}

static bool read_now(const struct hostruns_look *look, const struct entry *entry, struct buf *out)
{
    if (!S_ISLNK(entry->mode))
        return file_read(look->root, entry->path, HOSTRUNS_READ_MAX, out) == 0;
    autoclose int link = file_open(look->root, entry->path, O_PATH | O_NOFOLLOW, 0);
    autofree char *text = link < 0 ? NULL : file_link_text(link, "");
    if (text)
        buf_add_text(out, text);
    return text != NULL;
}

/* An entry has no digest during the search. With one, it means those very contents. */
static bool read_entry(struct hostruns_tree *tree, const struct entry *entry, struct buf *out)
{
    static const struct digest none;
    const struct hostruns_look *look = (struct hostruns_look *)tree;
    bool is_read = read_now(look, entry, out);
    if (digest_is(&entry->digest, &none))
        return is_read;
    struct digest now = digest_of(buf_text(out), out->len);
    if (is_read && digest_is(&now, &entry->digest))
        return true;
    buf_free(out);
    return hostruns_copies_recall(look->copies, &entry->digest, HOSTRUNS_READ_MAX, out);
}

static void add_digest(struct hostruns_look *look, struct entry *entry, const struct entry *known)
{
    autobuf struct buf contents = {0};
    if (folder_index_vouches(known, entry)) {
        entry->digest = known->digest;
        return;
    }
    look->differs = true;
    if (!read_now(look, entry, &contents)) {
        /* Too large or closed: any change to its status counts. */
        int64_t status[] = {(int64_t)entry->inode, entry->ctime.tv_sec, entry->ctime.tv_nsec};
        entry->digest = digest_of(status, sizeof(status));
        return;
    }
    /* A write through a mapping that is dirty already moves no time. */
    entry->flags |= look->is_live ? ENTRY_RACY : 0;
    entry->size = contents.len;
    entry->digest = digest_of(buf_text(&contents), contents.len);
    look->kept_bytes += contents.len;
    if (look->kept_bytes <= KEPT_MAX)
        hostruns_copies_keep(look->copies, &entry->digest, &contents);
}

void hostruns_look_take(struct hostruns_look *look, const struct hostruns_list *list,
                        const struct catalog *index, const struct catalog *known)
{
    look->tree = (struct hostruns_tree){look->tree.project, get_entry, list_folder, read_entry};
    hostruns_search(list, &look->tree, index, &look->found);
    for (size_t i = 0; i < look->found.count; i++) {
        struct entry *entry = &look->found.items[i].entry;
        add_digest(look, entry, catalog_find(known, entry->path));
        catalog_add(&look->files, entry);
    }
    for (const struct entry *at = index->entries; at < index->entries + index->count; at++)
        if ((at->flags & ENTRY_UNREAD) && !hazards_find(&look->found, at->path))
            catalog_add(&look->files, at);
    catalog_sort(&look->files);
    look->differs |= look->files.count != known->count;
}

void hostruns_look_free(struct hostruns_look *look)
{
    hazards_free(&look->found);
    catalog_free(&look->files);
}
