#include "project/hostruns/marks.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "project/hostruns/judge.h"
#include "project/snapshot/scan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct catalog_tree {
    struct hostruns_tree tree;
    const struct catalog *catalog;
    struct store *store;
    const struct catalog *on_disk; /* the catalog that may be a scan of the project as it is */
};

static bool get_entry(struct hostruns_tree *tree, const char *path, struct entry *entry)
{
    const struct entry *found = catalog_find(((struct catalog_tree *)tree)->catalog, path);
    if (found)
        *entry = *found;
    return found != NULL;
}

static void list_folder(struct hostruns_tree *tree, const char *folder, struct strv *names)
{
    const struct catalog *catalog = ((struct catalog_tree *)tree)->catalog;
    const struct entry *at = catalog_find(catalog, folder);
    while (at && ++at < catalog->entries + catalog->count) {
        const char *rest = *folder ? path_below(at->path, folder) : at->path;
        if (!rest && *folder)
            return;
        if (rest && !strchr(rest, '/'))
            strv_add(names, rest);
    }
}

static bool read_entry(struct hostruns_tree *tree, const struct entry *entry, struct buf *out)
{
    const struct catalog_tree *self = (struct catalog_tree *)tree;
    const struct entry *now = catalog_find(self->on_disk, entry->path);
    struct error unused;
    const char *name;
    if (store_read(self->store, &entry->digest, HOSTRUNS_READ_MAX, out, &unused) == 0)
        return true;
    if (!now || !digest_is(&now->digest, &entry->digest))
        return false;
    autoclose int dir = scan_open_parent(tree->project, entry->path, &name);
    autofree char *text = dir >= 0 && S_ISLNK(entry->mode) ? file_link_text(dir, name) : NULL;
    if (text)
        buf_add_text(out, text);
    return text || (dir >= 0 && file_read(dir, name, HOSTRUNS_READ_MAX, out) == 0);
}

/* A new HEAD can make a repository of a folder whose hooks or settings were there before. */
static const char *head_reason(struct catalog_tree *tree, const struct hazards *found,
                               const struct catalog *before, const char *head)
{
    int len = (int)(strlen(head) - strlen("HEAD"));
    autofree char *config = xformat("%.*sconfig", len, head);
    autofree char *hooks = xformat("%.*shooks", len, head);
    for (const struct hazard *at = found->items; at < found->items + found->count; at++)
        if ((text_is(at->entry.path, config) || path_within(at->entry.path, hooks)) &&
            catalog_find(before, at->entry.path) && hostruns_matters(&tree->tree, at, NULL))
            return "it makes git obey the hooks and settings beside it";
    return NULL;
}

/* A scope of single files, as a watch saves, lacks the repository that a search would start from.
 */
static bool is_lone_git_file(const struct catalog *after, const struct entry *entry)
{
    autofree char *folder = path_parent(entry->path), *framed = xformat("/%s", entry->path);
    return strstr(framed, "/.git/") && !catalog_find(after, folder);
}

int hostruns_marks_make(const struct places *places, struct store *store,
                        const struct catalog *before, const struct catalog *after,
                        const struct changes *changes, struct hostruns_marks *marks,
                        struct error *err)
{
    struct catalog_tree tree = {
        {store_project(store), get_entry, list_folder, read_entry}, after, store, after};
    autohazards struct hazards found = {0};
    if (hostruns_list_load(places, &marks->list, err) < 0)
        return -1;
    marks->reasons = xalloc((changes->count + 1) * sizeof(*marks->reasons));
    if (changes->count)
        hostruns_search(&marks->list, &tree.tree, after, &found);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const struct hazard *hazard = hazards_find(&found, change->path);
        if (hazard && hostruns_matters(&tree.tree, hazard, change->before))
            marks->reasons[i] = hazard->why;
        else if (!change->after || S_ISDIR(change->after->mode))
            marks->reasons[i] = change->before && !S_ISDIR(change->before->mode)
                                    ? hostruns_list_removal(&marks->list, change->path)
                                    : NULL;
        else if (!change->before && text_is(path_name(change->path), "HEAD"))
            marks->reasons[i] = head_reason(&tree, &found, before, change->path);
        else if (!hazard &&
                 (is_lone_git_file(after, change->after) ||
                  (found.is_cut && hostruns_list_is_anchor(&marks->list, path_name(change->path)))))
            marks->reasons[i] = "the host may run it";
    }
    return 0;
}

void hostruns_marks_free(struct hostruns_marks *marks)
{
    free((void *)marks->reasons);
    hostruns_list_free(&marks->list);
    marks->reasons = NULL;
}
