#include "git/index.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    INDEX_MAX = 256 << 20,
    HEADER_SIZE = 12,
    MODE_AT = 24,
    SIZE_AT = 36,
    HASH_AT = 40,
    FLAG_NAME_LENGTH = 0xfff,
    FLAG_EXTENDED = 0x4000,
    FLAG_SKIP_WORKTREE = 0x4000, /* among the extended ones */
};

struct reader {
    const unsigned char *at, *end;
    uint32_t version;
    size_t hash_size;
    struct buf path;
    struct buf shared; /* the name of the file that holds the rest of a split index */
    bool wants_all;    /* also entries that git skips, and those with an odd path or none */
};

static void reader_free(struct reader *reader)
{
    buf_free(&reader->path);
    buf_free(&reader->shared);
}

#define autoindex CLEANUP(reader_free)

static uint32_t number(const unsigned char *bytes, size_t len)
{
    uint32_t value = 0;
    while (len--)
        value = value << 8 | *bytes++;
    return value;
}

static bool is_plain(const char *path)
{
    for (const char *part = path;; part++) {
        size_t len = strcspn(part, "/");
        if (len <= 2 && strspn(part, ".") >= len)
            return false;
        if (!*(part += len))
            return true;
    }
}

/* Version 4 says how much of the previous path's end to drop. The text's NUL ends the number. */
static bool read_path(struct reader *reader)
{
    size_t drop = reader->path.len;
    if (reader->version == 4) {
        for (drop = *reader->at & 127; *reader->at++ & 128 && drop <= PATH_MAX;)
            drop = (drop + 1) << 7 | (*reader->at & 127);
    }
    if (drop > reader->path.len || reader->at >= reader->end)
        return false;
    size_t len = strlen((const char *)reader->at);
    buf_truncate(&reader->path, reader->path.len - drop);
    buf_add(&reader->path, reader->at, len);
    reader->at += len + 1;
    return reader->path.len <= PATH_MAX;
}

static bool read_entry(struct reader *reader, git_index_visitor *visit, void *data)
{
    const unsigned char *start = reader->at;
    size_t flags_at = HASH_AT + reader->hash_size;
    if (reader->end - start < (ptrdiff_t)flags_at + 4)
        return false;
    uint32_t flags = number(start + flags_at, 2);
    bool extended = flags & FLAG_EXTENDED;
    bool skipped = extended && number(start + flags_at + 2, 2) & FLAG_SKIP_WORKTREE;
    reader->at += flags_at + (extended ? 4 : 2);
    /* Git goes by the stated length, and so would read other entries than these. */
    if (!read_path(reader) || (flags & FLAG_NAME_LENGTH) != MIN(reader->path.len, FLAG_NAME_LENGTH))
        return false;
    if (reader->version < 4)
        reader->at = start + (reader->at - start + 7) / 8 * 8;
    struct git_tracked entry = {buf_text(&reader->path), number(start + MODE_AT, 4),
                                number(start + SIZE_AT, 4)};
    if (reader->wants_all || (!skipped && is_plain(entry.path)))
        visit(&entry, data);
    return true;
}

static void find_shared(struct reader *reader, const unsigned char *start, size_t len)
{
    for (size_t at = (size_t)(reader->at - start); at + 8 + reader->hash_size <= len;
         at += 8 + MIN((size_t)number(start + at + 4, 4), len)) {
        if (memcmp(start + at, "link", 4) != 0)
            continue;
        buf_truncate(&reader->shared, 0);
        buf_add_text(&reader->shared, "sharedindex.");
        for (size_t i = 0; i < reader->hash_size; i++)
            buf_printf(&reader->shared, "%02x", start[at + 8 + i]);
    }
}

static bool read_file(struct reader *reader, const char *git_dir, const char *name,
                      git_index_visitor *visit, void *data)
{
    autofree char *path = path_join(git_dir, name);
    autobuf struct buf bytes = {0};
    if (file_read(AT_FDCWD, path, INDEX_MAX, &bytes) < 0)
        return errno == ENOENT;
    if (bytes.len < HEADER_SIZE || !text_starts(bytes.data, "DIRC"))
        return false;
    const unsigned char *start = (const unsigned char *)bytes.data;
    reader->at = start + HEADER_SIZE;
    reader->end = start + bytes.len;
    reader->version = number(start + 4, 4);
    bool good = reader->version >= 2 && reader->version <= 4;
    for (uint32_t left = number(start + 8, 4); good && left; left--)
        good = read_entry(reader, visit, data);
    if (good)
        find_shared(reader, start, bytes.len);
    return good;
}

bool git_index_visit(const char *git_dir, bool sha256, git_index_visitor *visit, void *data)
{
    autoindex struct reader reader = {.hash_size = sha256 ? 32 : 20};
    return read_file(&reader, git_dir, "index", visit, data) && !reader.shared.len;
}

struct submodules {
    struct strv *paths;
    bool any_may_be; /* a split index has one without a name: it replaces a shared entry */
    bool has_odd;
};

static void note_submodule(const struct git_tracked *entry, void *data)
{
    struct submodules *found = data;
    bool is_one = (entry->mode & S_IFMT) == GIT_MODE_SUBMODULE;
    if (!is_one && !found->any_may_be)
        return;
    if (is_plain(entry->path))
        strv_add(found->paths, entry->path);
    else if (*entry->path)
        found->has_odd = true;
    else
        found->any_may_be = true;
}

bool git_index_submodules(const char *git_dir, bool sha256, struct strv *paths)
{
    autoindex struct reader own = {.hash_size = sha256 ? 32 : 20, .wants_all = true};
    autoindex struct reader shared = own;
    struct submodules found = {.paths = paths};
    return read_file(&own, git_dir, "index", note_submodule, &found) &&
           (!own.shared.len ||
            read_file(&shared, git_dir, own.shared.data, note_submodule, &found)) &&
           !found.has_odd;
}
