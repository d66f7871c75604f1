#include "project/patch/write.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "project/patch/hunks.h"
#include "project/snapshot/scan.h"

#include <errno.h>
#include <limits.h>
#include <nettle/base16.h>
#include <nettle/sha1.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BLOB_ID_LENGTH = 2 * SHA1_DIGEST_SIZE,
    BLOB_ID_SHORT = 12,
    TEMPORARY_SUFFIX_MAX = 16 /* that git may add to a path while it writes */
};

const char *const omission_texts[OMITTED_COUNT] = {
    [OMITTED_GIT] = "in .git",
    [OMITTED_OUTSIDE] = "outside the project",
    [OMITTED_NAME] = "a path that git refuses",
    [OMITTED_FOLDER] = "an empty folder",
    [OMITTED_MODE] = "permissions other than a file's executable bit",
    [OMITTED_SIZE] = "larger than 64 MB",
    [OMITTED_UNREADABLE] = "unreadable, or gone meanwhile",
    [OMITTED_DAMAGED] = "damaged in the store",
};

/* A file or link as git sees it. */
struct blob {
    unsigned mode; /* 0: there is none */
    struct buf contents;
};

static void blob_free(struct blob *blob)
{
    buf_free(&blob->contents);
}

static unsigned git_mode(const struct entry *entry)
{
    if (!entry || S_ISDIR(entry->mode))
        return 0;
    return S_ISLNK(entry->mode) ? S_IFLNK : S_IFREG | (entry->mode & S_IXUSR ? 0755 : 0644);
}

/* Whether Windows would take the start of `part` for `name`. git guards against that everywhere. */
static bool passes_for(const char *part, const char *name)
{
    size_t len = strlen(name);
    return strncasecmp(part, name, len) == 0 &&
           strchr("/\\:", part[len + strspn(part + len, ". ")]);
}

/* The long name, or a short one: part of a stem, a tilde and digits, eight characters in all. */
static bool passes_for_gitmodules(const char *part)
{
    size_t stem = strcspn(part, "~/");
    if (stem > 6 || part[stem] != '~' || strspn(part + stem + 1, "0123456789") != 7 - stem)
        return passes_for(part, ".gitmodules");
    return passes_for(part + 8, "") && (strncasecmp(part, "gi7eba", stem) == 0 ||
                                        strncasecmp(part, "gitmod", strlen("gitmod")) == 0);
}

/* One path that git refuses would make it refuse the whole patch. */
static enum omission judge_path(const char *path, bool is_link)
{
    if (*path == '/')
        return OMITTED_OUTSIDE;
    for (const char *part = path; *part; part += *part != '\0') {
        if (text_is(part, ".git") || text_starts(part, ".git/"))
            return part > path && part[-1] == '\\' ? OMITTED_NAME : OMITTED_GIT;
        if (passes_for(part, ".git") || passes_for(part, "git~1") ||
            (is_link && passes_for_gitmodules(part)))
            return OMITTED_NAME;
        part += strcspn(part, "/\\");
    }
    return strlen(path) + TEMPORARY_SUFFIX_MAX > PATH_MAX ? OMITTED_NAME : OMITTED_NOTHING;
}

/* The box may have put anything there since the scan. */
static enum omission load_present(const char *project, const struct entry *entry, struct buf *out)
{
    const char *name;
    autoclose int parent = scan_open_parent(project, entry->path, &name);
    if (parent < 0)
        return OMITTED_UNREADABLE;
    if (S_ISREG(entry->mode)) {
        if (file_read(parent, name, PATCH_FILE_MAX, out) == 0)
            return OMITTED_NOTHING;
        return errno == EFBIG ? OMITTED_SIZE : OMITTED_UNREADABLE;
    }
    autofree char *text = file_link_text(parent, name);
    buf_add_text(out, text ? text : "");
    return text ? OMITTED_NOTHING : OMITTED_UNREADABLE;
}

static enum omission load(struct store *store, const struct entry *entry, bool is_present,
                          struct blob *blob)
{
    struct error ignored;
    if (!blob->mode)
        return OMITTED_NOTHING;
    if (entry->size > PATCH_FILE_MAX)
        return OMITTED_SIZE;
    if (entry->flags & ENTRY_UNREAD)
        return OMITTED_UNREADABLE;
    if (is_present)
        return load_present(store_project(store), entry, &blob->contents);
    return store_read(store, &entry->digest, PATCH_FILE_MAX, &blob->contents, &ignored) < 0
               ? OMITTED_DAMAGED
               : OMITTED_NOTHING;
}

/* With C's quotes and escapes, unless it is plain. */
static char *git_name(const char *prefix, const char *path)
{
    autofree char *shown = text_escape(path);
    bool is_printable = text_is(shown, path);
    struct buf name = {0};
    if (is_printable && !strpbrk(path, " \"\\"))
        return xformat("%s%s", prefix, path);
    buf_printf(&name, "\"%s", prefix);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        if (!is_printable && (*at < ' ' || *at > '~'))
            buf_printf(&name, "\\%03o", *at);
        else
            buf_printf(&name, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    buf_add_char(&name, '"');
    return buf_take(&name);
}

/* git checks a binary file against its object name, and can merge text by it. */
static void add_blob_id(const struct blob *blob, size_t length, struct buf *out)
{
    uint8_t digest[SHA1_DIGEST_SIZE] = {0};
    char text[BLOB_ID_LENGTH];
    if (blob->mode) {
        struct sha1_ctx hash;
        autofree char *header = xformat("blob %zu", blob->contents.len);
        sha1_init(&hash);
        sha1_update(&hash, strlen(header) + 1, (const uint8_t *)header);
        sha1_update(&hash, blob->contents.len, (const uint8_t *)buf_text(&blob->contents));
        sha1_digest(&hash, sizeof(digest), digest);
    }
    base16_encode_update(text, sizeof(digest), digest);
    buf_add(out, text, length);
}

static void add_index(const struct blob *before, const struct blob *after, size_t id_length,
                      struct buf *out)
{
    buf_add_text(out, "index ");
    add_blob_id(before, id_length, out);
    buf_add_text(out, "..");
    add_blob_id(after, id_length, out);
    if (before->mode == after->mode)
        buf_printf(out, " %06o", before->mode);
    buf_add_char(out, '\n');
}

static void add_file(const char *path, const struct blob *before, const struct blob *after,
                     bool for_people, struct buf *out)
{
    const struct buf *old = &before->contents, *new = &after->contents;
    bool is_same = old->len == new->len &&memcmp(buf_text(old), buf_text(new), old->len) == 0;
    if (is_same && before->mode == after->mode)
        return;
    path += *path == '/';
    autofree char *old_name = git_name("a/", path), *new_name = git_name("b/", path);
    buf_printf(out, "diff --git %s %s\n", old_name, new_name);
    if (!before->mode || !after->mode)
        buf_printf(out, "%s file mode %06o\n", after->mode ? "new" : "deleted",
                   before->mode | after->mode);
    else if (before->mode != after->mode)
        buf_printf(out, "old mode %06o\nnew mode %06o\n", before->mode, after->mode);
    if (is_same && before->mode && after->mode)
        return;

    autobuf struct buf hunks = {0};
    bool is_text = hunks_of_text(old, new, &hunks);
    add_index(before, after, is_text || for_people ? BLOB_ID_SHORT : BLOB_ID_LENGTH, out);
    if (hunks.len) {
        buf_printf(out, "--- %s\n+++ %s\n", before->mode ? old_name : "/dev/null",
                   after->mode ? new_name : "/dev/null");
        buf_add(out, hunks.data, hunks.len);
    } else if (!is_text && for_people) {
        buf_printf(out, "Binary file: %zu -> %zu bytes\n", old->len, new->len);
    } else if (!is_text) {
        hunks_of_bytes(old, new, out);
    }
}

/* What a patch has no words for, though it may carry the rest of the change. */
static enum omission judge_rest(const struct changes *changes, size_t at)
{
    const struct change *change = &changes->items[at];
    const struct entry *before = change->before, *after = change->after;
    bool was_folder = before && S_ISDIR(before->mode), is_folder = after && S_ISDIR(after->mode);
    if (is_folder && (after->flags & ENTRY_UNREAD))
        return OMITTED_UNREADABLE;
    if (was_folder != is_folder)
        return changes_go_below(changes, at) ? OMITTED_NOTHING : OMITTED_FOLDER;
    if (!(change->traits & CHANGE_MODE))
        return OMITTED_NOTHING;
    bool is_told = git_mode(before) != git_mode(after) && !((before->mode ^ after->mode) & 07666);
    return is_told ? OMITTED_NOTHING : OMITTED_MODE;
}

enum omission patch_add(const struct patch_source *source, size_t at, struct buf *out)
{
    static const struct blob none;
    const struct change *change = &source->changes->items[at];
    CLEANUP(blob_free) struct blob before = {.mode = git_mode(change->before)};
    CLEANUP(blob_free) struct blob after = {.mode = git_mode(change->after)};
    if (change->traits == CHANGE_MTIME)
        return OMITTED_NOTHING;
    enum omission omission = judge_path(change->path, S_ISLNK(before.mode) || S_ISLNK(after.mode));
    if (omission && source->for_people &&
        ((source->reasons && source->reasons[at]) || strv_has(source->named, change->path)))
        omission = OMITTED_NOTHING;
    if (!omission && (change->traits & ~(unsigned)(CHANGE_MODE | CHANGE_MTIME))) {
        omission = load(source->store, change->before, false, &before);
        if (!omission)
            omission = load(source->store, change->after, source->ends_now, &after);
    }
    if (omission)
        return omission;
    if (before.mode && after.mode && S_ISLNK(before.mode) != S_ISLNK(after.mode)) {
        add_file(change->path, &before, &none, source->for_people, out);
        add_file(change->path, &none, &after, source->for_people, out);
    } else {
        add_file(change->path, &before, &after, source->for_people, out);
    }
    return judge_rest(source->changes, at);
}
