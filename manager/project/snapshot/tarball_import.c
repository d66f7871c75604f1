/* No member's name is ever opened: contents go to the store, and names into a catalog. */
#include "project/snapshot/tarball.h"

#include "base/path.h"
#include "base/text.h"
#include "programs/archive/client.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MEMBERS_MAX = 5000000,
    PATH_BYTES_MAX = 32768,
    ALL_PATHS_MAX = 512 << 20,
    ENTRY_HARD_LINK = 1 << 30, /* until it is resolved; `inode` is its position in `targets` */
};

enum omission {
    OUT_OF_SCOPE,
    SPECIAL,
    SETUID,
    OMISSION_COUNT
};

static const char *const omission_texts[OMISSION_COUNT] = {
    [OUT_OF_SCOPE] = "left out what snapshots do not cover",
    [SPECIAL] = "left out devices and FIFOs",
    [SETUID] = "took away setuid and setgid bits",
};

struct importer {
    struct store *store;
    struct archiver archiver;
    struct progress *progress;
    uint64_t budget, bytes, members, path_bytes;
    struct scope scope;
    cJSON *note;
    struct catalog catalog;
    struct strv targets; /* of hard links */
    struct {
        uint64_t count;
        char *first;
    } omitted[OMISSION_COUNT];

    uint64_t left;       /* of the member's data */
    struct message rest; /* of the last message with data */
};

static void importer_free(struct importer *importer)
{
    archiver_end(&importer->archiver);
    scope_free(&importer->scope);
    json_free(&importer->note);
    catalog_free(&importer->catalog);
    strv_free(&importer->targets);
    for (int i = 0; i < OMISSION_COUNT; i++)
        mem_free(&importer->omitted[i].first);
}

static void omit(struct importer *importer, enum omission why, const char *path)
{
    if (importer->omitted[why].count++ == 0)
        importer->omitted[why].first = xstrdup(path);
}

static int count_bytes(struct importer *importer, uint64_t size, struct error *err)
{
    if (size > importer->budget - importer->bytes)
        return fail(err,
                    "its files pass the budget of %s; `box config set snapshot_mb MIB` raises it",
                    text_size(importer->budget).text);
    importer->bytes += size;
    return 0;
}

static int count_path(struct importer *importer, const char *path, struct error *err)
{
    importer->path_bytes += strlen(path);
    if (++importer->members > MEMBERS_MAX || importer->path_bytes > ALL_PATHS_MAX)
        return fail(err, "it has more than %d members, or more than %d MiB of names", MEMBERS_MAX,
                    ALL_PATHS_MAX >> 20);
    return 0;
}

/* A member's name as a catalog has it. */
static char *clean_name(const char *name, struct error *err)
{
    autostrv struct strv parts = {0};
    autobuf struct buf path = {0};
    const char *fault = *name == '/'                    ? "is absolute"
                        : strlen(name) > PATH_BYTES_MAX ? "is too long"
                                                        : NULL;
    if (!fault)
        strv_split(&parts, name, '/');
    strv_each (part, &parts) {
        if (text_is(part, ".."))
            fault = "has a `..` in it";
        else if (strlen(part) > NAME_MAX)
            fault = "has a part that is too long";
        else if (!text_is(part, "."))
            buf_printf(&path, "%s%s", path.len ? "/" : "", part);
    }
    if (!fault)
        return buf_take(&path);
    error_set(err, "the name %s %s; pack the files with `tar -C FOLDER -c .`", name, fault);
    return NULL;
}

static ssize_t read_data(void *context, char *data, size_t len, struct error *err)
{
    struct importer *importer = context;
    struct message *rest = &importer->rest;
    if (!importer->left)
        return 0;
    if (!rest->len) {
        const struct message *message = archiver_receive(&importer->archiver, err);
        if (!message)
            return -1;
        if (message->type != ARCHIVE_DATA || !message->len || message->len > importer->left)
            return fail(err, "a member has another size than it says");
        *rest = *message;
    }
    len = len < rest->len ? len : rest->len;
    memcpy(data, rest->data, len);
    rest->data += len;
    rest->len -= len;
    importer->left -= len;
    progress_tell(importer->progress, "importing", importer->members,
                  importer->bytes - importer->left, 0);
    return (ssize_t)len;
}

static int skip_data(struct importer *importer, struct error *err)
{
    char block[16384];
    while (importer->left)
        if (read_data(importer, block, sizeof(block), err) < 0)
            return -1;
    return 0;
}

static int take_note(struct importer *importer, const char *text, struct error *err)
{
    if (strlen(text) > ARCHIVE_NOTE_MAX)
        return fail(err, "its description is too long");
    if (!(importer->note = json_parse(text, strlen(text), err)))
        return fail_in(err, "its description is damaged");
    int64_t version = json_int(importer->note, "version", 0);
    if (version > TARBALL_VERSION)
        return fail(err, "a newer box wrote it (format %" PRId64 "); upgrade box", version);
    scope_free(&importer->scope);
    if (scope_from_json(json_get(importer->note, "scope"), &importer->scope, err) < 0)
        return fail_in(err, "its description is damaged");
    tarball_narrow(&importer->scope);
    return importer->scope.roots.count ? 0 : fail(err, "it covers nothing of the project");
}

static int take_contents(struct importer *importer, const struct member *member,
                         struct entry *entry, struct error *err)
{
    if (member->facts.is_hard_link) {
        char *target = clean_name(member->link, err);
        if (!target)
            return -1;
        entry->flags |= ENTRY_HARD_LINK;
        entry->inode = importer->targets.count;
        importer->path_bytes += strlen(target);
        strv_add_owned(&importer->targets, target);
        return 0;
    }
    if (S_ISREG(entry->mode))
        return store_put_from(importer->store, read_data, importer, &entry->digest, &entry->size,
                              err);
    if (S_ISDIR(entry->mode))
        return 0;
    entry->mode = S_IFLNK | 0777;
    entry->size = strlen(member->link);
    if (!entry->size || entry->size >= PATH_MAX)
        return fail(err, "the link %s has no target, or one that is too long", entry->path);
    if (count_bytes(importer, entry->size, err) < 0)
        return -1;
    return store_put(importer->store, member->link, entry->size, &entry->digest, err);
}

static int take_member(struct importer *importer, const struct member *member, struct error *err)
{
    const struct member_facts *facts = &member->facts;
    autofree char *path = clean_name(member->path, err);
    if (!path || count_path(importer, path, err) < 0 || count_bytes(importer, facts->size, err) < 0)
        return -1;
    if (importer->members == 1 && !*path && *member->note &&
        take_note(importer, member->note, err) < 0)
        return -1;
    bool has_fraction = facts->nanoseconds > 0 && facts->nanoseconds < 1000000000;
    struct entry entry = {
        .path = path,
        .mode = facts->is_hard_link ? S_IFREG : facts->mode & (S_IFMT | 07777),
        .flags = ENTRY_RACY,
        .mtime = {facts->seconds, has_fraction ? facts->nanoseconds : 0},
    };
    importer->left = facts->size;
    if (!*path && !S_ISDIR(entry.mode))
        return fail(err, "its member `.` is no folder");
    if (S_ISREG(entry.mode) && entry.mode & (S_ISUID | S_ISGID)) {
        entry.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
        omit(importer, SETUID, path);
    }
    if (!S_ISREG(entry.mode) && !S_ISDIR(entry.mode) && !S_ISLNK(entry.mode)) {
        omit(importer, SPECIAL, path);
    } else if (scope_covers(&importer->scope, path, S_ISDIR(entry.mode))) {
        if (take_contents(importer, member, &entry, err) < 0)
            return -1;
        catalog_add(&importer->catalog, &entry);
    } else if (*path) {
        omit(importer, OUT_OF_SCOPE, path);
    }
    return skip_data(importer, err);
}

static int take_members(struct importer *importer, struct error *err)
{
    for (struct message *message; (message = archiver_receive(&importer->archiver, err));) {
        struct member member;
        if (message->type == ARCHIVE_END)
            return 0;
        if (!member_read(message, &member))
            return fail(err, "box-archive is of another release; install box again");
        if (take_member(importer, &member, err) < 0)
            return -1;
    }
    return -1;
}

static int resolve_hard_links(struct importer *importer, struct error *err)
{
    for (size_t i = 0; i < importer->catalog.count; i++) {
        struct entry *entry = &importer->catalog.entries[i];
        if (!(entry->flags & ENTRY_HARD_LINK))
            continue;
        const char *path = entry->path, *name = importer->targets.items[entry->inode];
        const struct entry *target = catalog_find(&importer->catalog, name);
        if (!target || S_ISDIR(target->mode) || target->flags & ENTRY_HARD_LINK)
            return fail(err,
                        "%s is a hard link to %s, which is no file that it imports; pack it with "
                        "`tar --hard-dereference`",
                        path, name);
        if (count_bytes(importer, target->size, err) < 0)
            return -1;
        *entry = *target;
        entry->path = path;
    }
    return 0;
}

static int add_folder(struct importer *importer, const char *path, uint32_t mode, struct error *err)
{
    struct entry folder = {.path = path, .mode = S_IFDIR | mode, .mtime = {time(NULL), 0}};
    if (count_path(importer, path, err) < 0)
        return -1;
    if (scope_covers(&importer->scope, path, true))
        catalog_add(&importer->catalog, &folder);
    return 0;
}

/* A tar file need not name its folders. Those above an entry are new unless the one before it lies
 * in them. */
static int complete_folders(struct importer *importer, struct error *err)
{
    struct catalog *catalog = &importer->catalog;
    struct entry earlier = {.path = "", .mode = S_IFDIR};
    struct stat info;
    size_t count = catalog->count;
    uint32_t top_mode = stat(store_project(importer->store), &info) == 0 ? info.st_mode : 0755;
    if (!catalog_find(catalog, "") && add_folder(importer, "", top_mode & 07777, err) < 0)
        return -1;
    for (size_t i = 0; i < count; earlier = catalog->entries[i++]) {
        autofree char *path = xstrdup(catalog->entries[i].path);
        if (!S_ISDIR(earlier.mode) && path_within(path, earlier.path))
            return fail(err, "%s lies below %s, which is a file or a link", path, earlier.path);
        for (char *slash; (slash = strrchr(path, '/'));) {
            *slash = '\0';
            if (path_within(earlier.path, path))
                break;
            if (add_folder(importer, path, 0755, err) < 0)
                return -1;
        }
    }
    catalog_sort(catalog);
    return 0;
}

static int finish_catalog(struct importer *importer, struct error *err)
{
    int64_t expected = json_int(importer->note, "members", 0);
    if ((int64_t)importer->members < expected)
        return fail(err, "it is cut short, after %" PRIu64 " of %" PRId64 " members",
                    importer->members, expected);
    if (!importer->catalog.count && !importer->note)
        return fail(err, "it holds nothing that snapshots cover");
    catalog_sort(&importer->catalog);
    return resolve_hard_links(importer, err) < 0 ? -1 : complete_folders(importer, err);
}

/* A file from elsewhere must not take over a name that the user relies on. */
static const char *choose_name(const struct importer *importer)
{
    const char *name = json_string(importer->note, "name", NULL);
    autosnapshot struct snapshot other = {0};
    struct error unused;
    bool is_free = name && snapshot_check_name(name, &unused) == 0 &&
                   snapshot_find(importer->store, name, &other, &unused) < 0;
    return is_free ? name : NULL;
}

int tarball_import(struct store *store, struct tarball *tarball, const struct scope *scope,
                   uint64_t budget, struct snapshot *snapshot, struct error *err)
{
    CLEANUP(importer_free)
    struct importer importer = {
        .store = store, .progress = tarball->progress, .budget = budget ? budget : INT64_MAX};
    scope_copy(scope, &importer.scope);
    tarball_narrow(&importer.scope);
    if (!importer.scope.roots.count)
        strv_add(&importer.scope.roots, "");
    if (archiver_start(&importer.archiver, false, tarball->fd, err) < 0 ||
        take_members(&importer, err) < 0 || finish_catalog(&importer, err) < 0)
        return -1;
    for (int i = 0; i < OMISSION_COUNT; i++)
        if (importer.omitted[i].count)
            strv_add_owned(&tarball->notices,
                           xformat("%s: %" PRIu64 " in all, first %s", omission_texts[i],
                                   importer.omitted[i].count, importer.omitted[i].first));
    return snapshot_save(store, SNAPSHOT_IMPORT, choose_name(&importer), &importer.scope,
                         &importer.catalog, snapshot, err);
}
