#include "project/snapshot/tarball_catalog.h"

#include "base/path.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MEMBERS_MAX = 5000000,
    ONE_PATH_BYTES_MAX = 32768,
    ALL_PATH_BYTES_MAX = 512 << 20,
    IMPLIED_DIR_MODE = 0755,

    /* An entry flag for a placeholder, whose `inode` is an index into `hard_link_targets`. */
    ENTRY_HARD_LINK = 1 << 30,
};

/* Appends a name to `path`, without empty and `.` components. Returns NULL, or what is wrong. */
static const char *normalize_name(const char *name, struct buf *path)
{
    if (name[0] == '/')
        return "is absolute";
    if (strlen(name) > ONE_PATH_BYTES_MAX)
        return "is too long";

    autostrv struct strv components = {0};
    strv_split(&components, name, '/');

    const char *problem = NULL;
    strv_each (component, &components) {
        if (text_is(component, "."))
            continue;

        if (text_is(component, ".."))
            problem = "has a `..` in it";
        else if (strlen(component) > NAME_MAX)
            problem = "has a part that is too long";

        if (path->len > 0)
            buf_add_char(path, '/');
        buf_add_text(path, component);
    }
    return problem;
}

char *tarball_catalog_path(const char *name, struct error *err)
{
    autobuf struct buf path = {0};

    const char *problem = normalize_name(name, &path);
    if (problem) {
        error_set(err, "the name %s %s; pack the files with `tar -C FOLDER -c .`", name, problem);
        return NULL;
    }
    return buf_take(&path);
}

int tarball_catalog_count_member(struct tarball_catalog *import, const char *path,
                                 struct error *err)
{
    import->members++;
    import->path_bytes += strlen(path);

    if (import->members > MEMBERS_MAX || import->path_bytes > ALL_PATH_BYTES_MAX)
        return fail(err, "it has more than %d members, or more than %d MiB of names", MEMBERS_MAX,
                    ALL_PATH_BYTES_MAX >> 20);
    return 0;
}

int tarball_catalog_count_bytes(struct tarball_catalog *import, uint64_t size, struct error *err)
{
    /* Subtract, since adding an untrusted size could overflow. */
    if (size > import->budget - import->bytes)
        return fail(err,
                    "its files pass the budget of %s; `box config set snapshot_mb MIB` raises it",
                    text_size(import->budget).text);

    import->bytes += size;
    return 0;
}

int tarball_catalog_add_hard_link(struct tarball_catalog *import, const struct entry *entry,
                                  const char *target, struct error *err)
{
    char *target_path = tarball_catalog_path(target, err);
    if (!target_path)
        return -1;

    struct entry placeholder = *entry;
    placeholder.flags |= ENTRY_HARD_LINK;
    placeholder.inode = import->hard_link_targets.count;
    catalog_add(&import->catalog, &placeholder);

    import->path_bytes += strlen(target_path);
    strv_add_owned(&import->hard_link_targets, target_path);
    return 0;
}

/* Replaces a placeholder with a copy of its target, which counts against the budget once more. */
static int resolve_hard_link(struct tarball_catalog *import, struct entry *link, struct error *err)
{
    const char *path = link->path;
    const char *target_path = import->hard_link_targets.items[link->inode];

    const struct entry *target = catalog_find(&import->catalog, target_path);
    if (!target || S_ISDIR(target->mode) || (target->flags & ENTRY_HARD_LINK))
        return fail(err,
                    "%s is a hard link to %s, which is no file that it imports; pack it with "
                    "`tar --hard-dereference`",
                    path, target_path);

    if (tarball_catalog_count_bytes(import, target->size, err) < 0)
        return -1;

    *link = *target;
    link->path = path;
    return 0;
}

static int resolve_hard_links(struct tarball_catalog *import, struct error *err)
{
    for (size_t i = 0; i < import->catalog.count; i++) {
        struct entry *entry = &import->catalog.entries[i];
        if (!(entry->flags & ENTRY_HARD_LINK))
            continue;

        if (resolve_hard_link(import, entry, err) < 0)
            return -1;
    }
    return 0;
}

static int add_implied_dir(struct tarball_catalog *import, const struct scope *scope,
                           const char *path, mode_t permissions, struct error *err)
{
    if (tarball_catalog_count_member(import, path, err) < 0)
        return -1;

    struct entry dir = {.path = path, .mode = S_IFDIR | permissions, .mtime.tv_sec = time(NULL)};
    if (scope_covers(scope, path, true))
        catalog_add(&import->catalog, &dir);
    return 0;
}

/* Adds the directories above `path` that are missing. `previous` is the path before it in catalog
 * order, so the directories at or above that one have been dealt with. */
static int add_implied_parents(struct tarball_catalog *import, const struct scope *scope,
                               const char *path, const char *previous, struct error *err)
{
    autofree char *parent = xstrdup(path);

    for (;;) {
        char *slash = strrchr(parent, '/');
        if (!slash)
            return 0;

        *slash = '\0';
        if (path_within(previous, parent))
            return 0;
        if (add_implied_dir(import, scope, parent, IMPLIED_DIR_MODE, err) < 0)
            return -1;
    }
}

static mode_t current_permissions(const char *project)
{
    struct stat info;
    if (stat(project, &info) < 0)
        return IMPLIED_DIR_MODE;

    return info.st_mode & ALLPERMS;
}

/* A tar file need not have members for its directories. This appends the missing ones. */
static int add_implied_dirs(struct tarball_catalog *import, const char *project,
                            const struct scope *scope, struct error *err)
{
    size_t sorted_count = import->catalog.count;

    /* Without a member `.`, a restore leaves the mode of the project's directory as it is. */
    if (!catalog_find(&import->catalog, "")) {
        if (add_implied_dir(import, scope, "", current_permissions(project), err) < 0)
            return -1;
    }

    /* The entries are copied, since adding to the catalog can move its array. */
    struct entry previous = {.path = "", .mode = S_IFDIR};
    for (size_t i = 0; i < sorted_count; i++) {
        struct entry entry = import->catalog.entries[i];

        if (!S_ISDIR(previous.mode) && path_within(entry.path, previous.path))
            return fail(err, "%s lies below %s, which is a file or a link", entry.path,
                        previous.path);
        if (add_implied_parents(import, scope, entry.path, previous.path, err) < 0)
            return -1;
        previous = entry;
    }
    return 0;
}

int tarball_catalog_finish(struct tarball_catalog *import, const char *project,
                           const struct scope *scope, struct error *err)
{
    catalog_sort(&import->catalog);
    if (resolve_hard_links(import, err) < 0)
        return -1;

    if (add_implied_dirs(import, project, scope, err) < 0)
        return -1;
    catalog_sort(&import->catalog);
    return 0;
}

void tarball_catalog_free(struct tarball_catalog *import)
{
    catalog_free(&import->catalog);
    strv_free(&import->hard_link_targets);
}
