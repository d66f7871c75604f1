#include "project/snapshot/changes.h"

#include "base/path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static unsigned traits_of(const struct entry *before, const struct entry *after)
{
    if (!before || !after)
        return before ? CHANGE_REMOVED : CHANGE_ADDED;
    if ((before->mode ^ after->mode) & S_IFMT)
        return CHANGE_TYPE;
    unsigned traits = before->mode != after->mode ? CHANGE_MODE : 0;
    if (memcmp(&before->digest, &after->digest, sizeof(before->digest)) != 0)
        traits |= CHANGE_CONTENT;
    if (before->mtime.tv_sec != after->mtime.tv_sec ||
        before->mtime.tv_nsec != after->mtime.tv_nsec)
        traits |= CHANGE_MTIME;
    return traits;
}

bool changes_path_within(const char *path, const char *root)
{
    return *root ? path_within(path, root) : *path != '/';
}

static bool is_wanted(const char *path, const struct strv *only)
{
    if (!only || !only->count)
        return true;
    strv_each (root, only)
        if (changes_path_within(path, root))
            return true;
    return false;
}

static void add(struct changes *changes, struct change change)
{
    if (changes->count == changes->capacity) {
        changes->capacity = changes->capacity ? 2 * changes->capacity : 64;
        changes->items = xresize(changes->items, changes->capacity, sizeof(change));
    }
    changes->items[changes->count++] = change;
}

void changes_find(const struct catalog *before, const struct catalog *after,
                  const struct strv *only, struct changes *changes)
{
    for (size_t b = 0, a = 0; b < before->count || a < after->count;) {
        int order = b == before->count ? 1
                    : a == after->count
                        ? -1
                        : catalog_compare(before->entries[b].path, after->entries[a].path);
        struct change change = {.path =
                                    order <= 0 ? before->entries[b].path : after->entries[a].path};
        change.before = order <= 0 ? &before->entries[b++] : NULL;
        change.after = order >= 0 ? &after->entries[a++] : NULL;
        change.traits = traits_of(change.before, change.after);
        if (change.traits && is_wanted(change.path, only))
            add(changes, change);
    }
}

bool changes_go_below(const struct changes *changes, size_t at)
{
    return at + 1 < changes->count &&
           changes_path_within(changes->items[at + 1].path, changes->items[at].path);
}

void changes_free(struct changes *changes)
{
    free(changes->items);
    *changes = (struct changes){0};
}
