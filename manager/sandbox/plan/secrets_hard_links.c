/* Searching a folder for hard links to secret files. */
#include "sandbox/plan/secrets.h"

#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    ENTRIES_MAX = 300000, /* in the whole search */
    DEPTH_MAX = 32,
};

struct search {
    struct secrets *secrets;
    size_t entries_left;
    bool complete;
};

static bool is_secret_inode(const struct secrets *secrets, const struct stat *info)
{
    for (size_t i = 0; i < secrets->linked_count; i++) {
        const struct secret_inode *secret = &secrets->linked[i];
        if (secret->device == info->st_dev && secret->inode == info->st_ino)
            return true;
    }
    return false;
}

static bool has_secret_on_device(const struct secrets *secrets, dev_t device)
{
    for (size_t i = 0; i < secrets->linked_count; i++) {
        if (secrets->linked[i].device == device)
            return true;
    }
    return false;
}

static int visit_entry(struct tree_entry *entry, void *context)
{
    struct search *search = context;
    struct secrets *secrets = search->secrets;
    entry->max_entries = search->entries_left;

    /* The top has been granted as it is. Only what lies below it is examined. */
    if (entry->depth == 0)
        return TREE_CONTINUE;

    if (is_secret_inode(secrets, &entry->info))
        strv_add_unique(&secrets->paths, entry->path);
    if (!S_ISDIR(entry->info.st_mode))
        return TREE_CONTINUE;

    /* A hard link cannot lead to another file system, and a secret folder is hidden anyway. */
    if (!has_secret_on_device(secrets, entry->info.st_dev))
        return TREE_SKIP;
    if (secrets_covering(secrets, entry->path))
        return TREE_SKIP;
    return TREE_CONTINUE;
}

/* A box can open up a closed folder that belongs to the user, so all of it counts as a secret. */
static void hide_closed_folder(struct search *search, const struct tree_entry *folder)
{
    if (folder->depth > 0 && folder->info.st_uid == getuid())
        strv_add_unique(&search->secrets->paths, folder->path);
}

/* A folder without the x bit can be opened, but none of its entries can be examined. */
static void hide_if_unsearchable(struct search *search, const struct tree_entry *folder)
{
    struct stat info;
    if (folder->depth > 0 && fstatat(folder->fd, ".", &info, 0) < 0 && errno == EACCES)
        hide_closed_folder(search, folder);
}

static int enter_folder(struct tree_entry *folder, void *context)
{
    struct search *search = context;
    hide_if_unsearchable(search, folder);

    if (folder->depth == DEPTH_MAX) {
        search->complete = false;
        return TREE_SKIP;
    }

    search->entries_left -= folder->count;
    return TREE_CONTINUE;
}

static int handle_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    struct search *search = context;

    if (problem == TREE_CANNOT_OPEN && errno == EACCES)
        hide_closed_folder(search, entry);

    if (problem == TREE_CANNOT_LIST) {
        hide_if_unsearchable(search, entry);
        search->complete = false;
    }
    return TREE_CONTINUE;
}

bool secrets_find_hard_links(struct secrets *secrets, const char *folder)
{
    /* enter_folder applies the limit on depth, so that a closed folder there is still noticed. */
    static const struct tree_visitor visitor = {
        .visit = visit_entry,
        .enter = enter_folder,
        .on_problem = handle_problem,
        .max_depth = DEPTH_MAX + 1,
    };

    if (secrets->linked_count == 0)
        return true;

    struct search search = {.secrets = secrets, .entries_left = ENTRIES_MAX, .complete = true};
    tree_walk(AT_FDCWD, folder, &visitor, &search);
    return search.complete;
}
