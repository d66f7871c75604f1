/* Finding, resetting, deleting and measuring projects. project_claim is in claim.c. */
#include "registry/project.h"

#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "registry/marker.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Another user's .box, say in a shared directory, must not capture the projects below it. */
static bool has_own_marker(const char *directory)
{
    autofree char *marker = path_join(directory, ".box");
    struct stat info;

    if (lstat(marker, &info) < 0)
        return false;
    return info.st_uid == getuid();
}

/* Returns the nearest directory at or above `start` that has a .box and may be a project. */
static char *find_nearest_marker(const struct places *places, const char *start)
{
    autofree char *directory = xstrdup(start);

    while (!text_is(directory, "/")) {
        if (has_own_marker(directory) && !places_refusal(places, directory))
            return TAKE(directory);

        char *parent = path_parent(directory);
        free(directory);
        directory = parent;
    }
    return NULL;
}

/* Loads the record that the .box at `path` names. Returns false if there is none. */
static bool load_marked_record(const struct places *places, const char *path, struct record *record)
{
    char id[ID_LENGTH + 1];
    struct error ignored;

    if (!marker_read_id(path, id))
        return false;
    return registry_load(places, id, record, &ignored) == 0;
}

/* Whether the .box at `path` is that of a box which is registered there, or has moved there. */
static bool is_registered(const struct places *places, const char *path)
{
    autorecord struct record record = {0};

    if (!load_marked_record(places, path, &record))
        return false;
    return text_is(record.path, path) || !project_is_present(&record);
}

char *project_search(const struct places *places, const char *start)
{
    autofree char *inner = find_nearest_marker(places, start);
    if (!inner)
        return NULL;

    /* A box can create a .box inside its project. That must not take the subdirectory out of the
     * project's rules, so a registered project further up wins over an unregistered one. */
    autofree char *parent = path_parent(inner);
    autofree char *outer = project_search(places, parent);
    if (outer && is_registered(places, outer) && !is_registered(places, inner))
        return TAKE(outer);

    return TAKE(inner);
}

bool project_recall(const struct places *places, const char *path, struct record *record)
{
    autorecord struct record found = {0};

    /* If the record is too damaged to have a path, go by .box. */
    if (load_marked_record(places, path, &found) && !found.path)
        found.path = xstrdup(path);

    /* If .box is damaged, go by the paths in the records. */
    if (!text_is(found.path, path)) {
        record_free(&found);
        if (!registry_find_above(places, path, &found))
            return false;
        if (!text_is(found.path, path))
            return false;
    }

    *record = record_take(&found);
    return true;
}

static int remove_from_registry(const struct places *places, const char *id, const char *name,
                                struct error *err)
{
    autofree char *path = registry_path(places, id, name);

    if (tree_remove(AT_FDCWD, path) < 0)
        return fail_errno(err, "cannot delete %s", path);
    return 0;
}

int project_reset(const struct places *places, const struct record *record, struct error *err)
{
    static const char *const in_project[] = {"profile", "sessions"};
    static const char *const in_registry[] = {"home", "seeded", "logs", "login", "sealed"};

    autoclose int marker = project_open_folder(record->path, "", err);
    if (marker < 0)
        return -1;

    for (size_t i = 0; i < COUNT(in_project); i++) {
        if (tree_remove(marker, in_project[i]) < 0)
            return project_fail(record->path, in_project[i], err);
    }

    for (size_t i = 0; i < COUNT(in_registry); i++) {
        if (remove_from_registry(places, record->id, in_registry[i], err) < 0)
            return -1;
    }
    return 0;
}

int project_remove(const struct places *places, const struct record *record, struct error *err)
{
    if (record->newer)
        return fail(err, "%s", record->problem);

    /* Delete the large parts first, without the lock. If that fails, the box is still listed. */
    if (project_is_present(record)) {
        if (project_reset(places, record, err) < 0)
            return -1;
    }
    if (remove_from_registry(places, record->id, "home", err) < 0)
        return -1;

    /* A start writes .box under this lock, so it sees both .box and the record, or neither. */
    autoclose int lock = registry_lock(places, err);
    if (lock < 0)
        return -1;

    if (project_is_present(record)) {
        if (marker_remove(record->path, err) < 0)
            return -1;
    }
    return registry_remove(places, record->id, err);
}

bool project_measure(const struct places *places, const char *id, const char *path,
                     int64_t deadline, uint64_t *bytes, uint64_t *sessions)
{
    struct tree_usage usage = {0};
    uint64_t conversations = 0;

    autoclose int marker = -1;
    if (path)
        marker = marker_open(path);

    if (marker >= 0) {
        /* Each file in sessions/ is one conversation. */
        if (tree_measure(marker, "sessions", deadline, &usage) < 0)
            return false;
        conversations = usage.files;

        if (tree_measure(marker, "profile", deadline, &usage) < 0)
            return false;
    }

    autofree char *in_registry = registry_path(places, id, "");
    if (tree_measure(AT_FDCWD, in_registry, deadline, &usage) < 0)
        return false;

    *bytes = usage.bytes;
    *sessions = conversations;
    return true;
}
