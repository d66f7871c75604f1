#include "registry/project.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/tenants.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* .box/id is the id and a newline. A later format adds a line "version N". */
enum {
    ID_FILE_MAX = 4096
};

static char *find_marked(const struct places *places, const char *start)
{
    autofree char *folder = xstrdup(start);
    while (!text_is(folder, "/")) {
        autofree char *marker = path_join(folder, ".box");
        struct stat info;
        /* Another user's .box, say in a shared folder, must not capture projects below it. */
        if (lstat(marker, &info) == 0 && info.st_uid == getuid() && !places_refusal(places, folder))
            return TAKE(folder);
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
    }
    return NULL;
}

int project_fail(const char *path, const char *name, struct error *err)
{
    autofree char *box = path_join(path, ".box"), *file = path_join(box, name);
    if (errno == ENOSPC || errno == EDQUOT || errno == EROFS) {
        error_set_errno(err, "cannot write %s", file);
        return fail_hint(err, "make room there or use a writable copy; `box run` needs no .box");
    }
    if (errno != ELOOP && errno != ENOTDIR && errno != EISDIR && errno != EINVAL && errno != ENXIO)
        return fail_errno(err, "cannot use %s", file);
    return fail(err,
                "%s is or lies behind a link, or is another kind of file than box put there; "
                "an agent may have planted it: look at it, then remove it",
                file);
}

/* Reads the id from an open .box; one that is missing or makes no sense becomes "". */
static int read_id(int box, char id[ID_LENGTH + 1], bool *newer)
{
    autobuf struct buf text = {0};
    id[0] = '\0';
    if (file_read(box, "id", ID_FILE_MAX, &text) < 0)
        return errno == ENOENT || errno == EFBIG ? 0 : -1;
    *newer = strstr(buf_text(&text), "\nversion ") != NULL;
    buf_truncate(&text, strcspn(buf_text(&text), "\r\n"));
    if (record_id_is_valid(buf_text(&text)))
        memcpy(id, buf_text(&text), ID_LENGTH + 1);
    return 0;
}

static int open_box(const char *path)
{
    autofree char *box = path_join(path, ".box");
    return dir_open(AT_FDCWD, box);
}

bool project_is_present(const struct record *record)
{
    autoclose int box = record->path ? open_box(record->path) : -1;
    char id[ID_LENGTH + 1];
    bool newer;
    return box >= 0 && read_id(box, id, &newer) == 0 && text_is(id, record->id);
}

/* Whether the .box at `path` is that of a box which is registered there, or has moved there. */
static bool is_registered(const struct places *places, const char *path)
{
    autoclose int box = open_box(path);
    autorecord struct record record = {0};
    char id[ID_LENGTH + 1];
    bool newer;
    struct error unused;
    return box >= 0 && read_id(box, id, &newer) == 0 && *id &&
           registry_load(places, id, &record, &unused) == 0 &&
           (text_is(record.path, path) || !project_is_present(&record));
}

/* A box can make a .box in its project, which must not take that part out of the project's rules.
 */
char *project_search(const struct places *places, const char *start)
{
    autofree char *inner = find_marked(places, start);
    autofree char *parent = inner ? path_parent(inner) : NULL;
    autofree char *outer = parent ? project_search(places, parent) : NULL;
    return outer && is_registered(places, outer) && !is_registered(places, inner) ? TAKE(outer)
                                                                                  : TAKE(inner);
}

bool project_recall(const struct places *places, const char *path, struct record *record)
{
    autoclose int box = open_box(path);
    autorecord struct record found = {0};
    char id[ID_LENGTH + 1];
    bool newer;
    struct error unused;
    if (box >= 0 && read_id(box, id, &newer) == 0 && *id &&
        registry_load(places, id, &found, &unused) == 0 && !found.path)
        found.path = xstrdup(path);
    if (!text_is(found.path, path)) {
        record_free(&found);
        if (!registry_find_above(places, path, &found) || !text_is(found.path, path))
            return false;
    }
    *record = found;
    found = (struct record){0};
    return true;
}

/* What a look at a project's .box finds. */
struct marker {
    bool has_content; /* more than a start that was cut short leaves */
    char id[ID_LENGTH + 1];
};

static int inspect(const char *path, struct marker *marker, struct error *err)
{
    static const struct {
        const char *name;
        mode_t kind;
        bool is_content;
    } parts[] = {{".gitignore", S_IFREG, false},
                 {"id", S_IFREG, true},
                 {"profile", S_IFDIR, true},
                 {"sessions", S_IFDIR, true}};
    struct stat info;
    autoclose int box = open_box(path);
    if (box < 0)
        return errno == ENOENT ? 0 : project_fail(path, "", err);
    if (fstat(box, &info) < 0 || info.st_uid != getuid())
        return fail(err, "%s/.box belongs to another user; work in a copy of your own", path);
    for (size_t i = 0; i < COUNT(parts); i++) {
        if (fstatat(box, parts[i].name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        errno = ELOOP;
        if ((info.st_mode & S_IFMT) != parts[i].kind)
            return project_fail(path, parts[i].name, err);
        marker->has_content |= parts[i].is_content;
    }
    bool newer = false;
    if (read_id(box, marker->id, &newer) < 0)
        return project_fail(path, "id", err);
    return newer ? fail(err, "a newer box wrote %s/.box; upgrade box", path) : 0;
}

int project_open_folder(const char *path, const char *name, struct error *err)
{
    autofree char *inner = path_join(".box", name);
    autoclose int project = dir_open(AT_FDCWD, path);
    int dir = project < 0 ? -1 : dir_ensure(project, inner);
    return dir < 0 ? project_fail(path, name, err) : dir;
}

/* Until this file is there, git would show a draft of it; so it has none where that can be. */
static int write_ignore_file(int box)
{
    autoclose int made = file_create_whole(box, ".gitignore", "*\n");
    return made >= 0 ? 0 : file_replace(box, ".gitignore", "*\n", 2, false);
}

static int write_marker(const struct record *record, struct error *err)
{
    autofree char *line = xformat("%s\n", record->id);
    autoclose int box = project_open_folder(record->path, "", err);
    if (box < 0)
        return -1;
    if (write_ignore_file(box) < 0 || file_replace(box, "id", line, strlen(line), true) < 0)
        return project_fail(record->path, "id", err);
    return 0;
}

/* Gives the project a record, and marks it. A path keeps its box when only .box was lost, as
 * after `git clean -x`. The record comes first, so a start that is cut short heals the same way. */
static int enroll(const struct places *places, const char *path, struct record *record,
                  char **notice, struct error *err)
{
    autorecords struct records all = {0};
    if (registry_list(places, &all, err) < 0)
        return -1;
    for (struct record *each = all.items; each < all.items + all.count; each++) {
        if (!text_is(each->path, path) || (each->problem && !each->newer))
            continue;
        if (each->newer)
            return fail(err, "%s", each->problem);
        *record = *each;
        *each = (struct record){0};
        *notice = xstrdup("this folder had a box before: its home and saved settings are kept");
        return write_marker(record, err);
    }
    if (registry_create(places, NULL, path, record, err) < 0)
        return -1;
    if (write_marker(record, err) == 0)
        return 0;
    autofree char *folder = registry_path(places, record->id, "");
    tree_remove(AT_FDCWD, folder);
    return -1;
}

static int repair(const struct places *places, const char *path, struct record *record,
                  char **notice, struct error *err)
{
    autofree char *id = xstrdup(record->id);
    autofree char *file = registry_path(places, id, "record.json");
    autofree char *kept = registry_path(places, id, "record.damaged");
    record_free(record);
    unlink(kept);
    if (link(file, kept) < 0)
        return fail_errno(err, "cannot keep a copy of %s", file);
    *notice = xformat("made a new record without saved settings; the old one is %s", kept);
    return registry_create(places, id, path, record, err);
}

/* Another tenant's record keeps its folder without the .box, and follows that when it moves. */
static int check_not_foreign(const struct places *places, const char *path, const char *id,
                             struct error *err)
{
    autorecords struct records others = {0};
    if (tenants_list_others(places, &others, err) < 0)
        return -1;
    for (const struct record *box = others.items; box < others.items + others.count; box++) {
        bool is_here = box->path && path_is_same_file(box->path, path);
        if (!is_here && !(text_is(box->id, id) && !project_is_present(box)))
            continue;
        error_set(err,
                  "%s has a box of another tenant%s; call as its owner, who can also `box rm` it, "
                  "or use another folder",
                  path, places->tenant ? ", or of none" : "");
        err->kind = ERROR_REFUSED;
        return -1;
    }
    return 0;
}

/* Two tenants must not both find a folder free. Where there is no tenant, the registry's own lock
 * is this one. */
static int lock_all_tenants(const struct places *places, struct error *err)
{
    return registry_lock(&(struct places){.data = places->state}, err);
}

/* The cases that write. The caller holds the lock. */
static int settle(const struct places *places, const char *path, unsigned flags,
                  struct record *record, char **notice, struct error *err)
{
    struct marker marker = {0};
    if (inspect(path, &marker, err) < 0)
        return -1;
    bool known = *marker.id && registry_load(places, marker.id, record, err) == 0;
    if (known && record->newer)
        return fail(err, "%s", record->problem);
    if (known && record->problem && (flags & CLAIM_ADOPT))
        return repair(places, path, record, notice, err);
    if (known && record->problem)
        return fail(err, "%s; start it with -f to make a new record", record->problem);
    if (known && (text_is(record->path, path) || path_is_same_file(record->path, path)) &&
        project_is_present(record))
        return 0;
    if (check_not_foreign(places, path, marker.id, err) < 0)
        return -1;
    if (known && !project_is_present(record)) {
        *notice = xformat("this project has moved here from %s", record->path);
        free(record->path);
        record->path = xstrdup(path);
        json_set_string(record->json, "path", path);
        return registry_save(places, record, err);
    }
    record_free(record);
    if (flags & (marker.has_content ? CLAIM_ADOPT : CLAIM_CREATE))
        return enroll(places, path, record, notice, err);
    if (marker.has_content)
        error_set(err,
                  "%s/.box is not one of your boxes: it was cloned, copied or made by an agent, "
                  "and its agent settings would run with your login",
                  path);
    else
        error_set(err, "%s has no box; `box .` there creates one", path);
    err->code = marker.has_content ? EEXIST : ENOENT;
    return -1;
}

int project_claim(const struct places *places, const char *path, unsigned flags,
                  struct record *record, char **notice, struct error *err)
{
    const char *refusal = places_refusal(places, path);
    if (refusal)
        return fail(err, "%s %s, so it cannot be a project; use a folder of the project's own",
                    path, refusal);
    struct marker marker = {0};
    autorecord struct record found = {0};
    if (inspect(path, &marker, err) < 0)
        return -1;
    if (!*marker.id || registry_load(places, marker.id, &found, err) < 0 || found.problem ||
        !text_is(found.path, path)) {
        record_free(&found);
        autoclose int all = places->tenant ? lock_all_tenants(places, err) : -1;
        autoclose int lock = places->tenant && all < 0 ? -1 : registry_lock(places, err);
        if (lock < 0 || settle(places, path, flags, &found, notice, err) < 0)
            return -1;
    }
    *record = found;
    found = (struct record){0};
    return 0;
}

int project_reset(const struct places *places, const struct record *record, struct error *err)
{
    static const char *const in_project[] = {"profile", "sessions"};
    static const char *const in_registry[] = {"home", "seeded", "logs", "login", "sealed"};
    autoclose int box = project_open_folder(record->path, "", err);
    if (box < 0)
        return -1;
    for (size_t i = 0; i < COUNT(in_project); i++)
        if (tree_remove(box, in_project[i]) < 0)
            return project_fail(record->path, in_project[i], err);
    for (size_t i = 0; i < COUNT(in_registry); i++) {
        autofree char *path = registry_path(places, record->id, in_registry[i]);
        if (tree_remove(AT_FDCWD, path) < 0)
            return fail_errno(err, "cannot delete %s", path);
    }
    return 0;
}

int project_remove(const struct places *places, const struct record *record, struct error *err)
{
    if (record->newer)
        return fail(err, "%s", record->problem);
    /* The large parts go first and unlocked; if that fails, the box is still listed. */
    autofree char *home = registry_path(places, record->id, "home");
    if (project_is_present(record) && project_reset(places, record, err) < 0)
        return -1;
    if (tree_remove(AT_FDCWD, home) < 0)
        return fail_errno(err, "cannot delete %s", home);
    /* A start marks the project under this lock, so the two go together or not at all. */
    autoclose int lock = registry_lock(places, err);
    if (lock < 0)
        return -1;
    bool present = project_is_present(record);
    autoclose int project = present ? dir_open(AT_FDCWD, record->path) : -1;
    /* The id goes first: a .box that kept it but lost its .gitignore would stay that way. */
    autoclose int box = present ? open_box(record->path) : -1;
    if (present &&
        (project < 0 || box < 0 || tree_remove(box, "id") < 0 || tree_remove(project, ".box") < 0))
        return project_fail(record->path, "", err);
    return registry_remove(places, record->id, err);
}

bool project_measure(const struct places *places, const char *id, const char *path,
                     int64_t deadline, uint64_t *bytes, uint64_t *sessions)
{
    struct tree_usage usage = {0};
    autofree char *own = registry_path(places, id, "");
    autoclose int box = path ? open_box(path) : -1;
    if (box >= 0 && tree_measure(box, "sessions", deadline, &usage) < 0)
        return false;
    uint64_t conversations = usage.files;
    if ((box >= 0 && tree_measure(box, "profile", deadline, &usage) < 0) ||
        tree_measure(AT_FDCWD, own, deadline, &usage) < 0)
        return false;
    *bytes = usage.bytes;
    *sessions = conversations;
    return true;
}
