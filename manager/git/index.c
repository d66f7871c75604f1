#include "git/index.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum {
    INDEX_MAX = 256 << 20,
    HEADER_SIZE = 12,
    MODE_AT = 24,
    SIZE_AT = 36,
    HASH_AT = 40,
    FLAG_EXTENDED = 0x4000,
    FLAG_SKIP_WORKTREE = 0x4000, /* among the extended ones */
};

struct reader {
    const unsigned char *at, *end;
    uint32_t version;
    size_t hash_size;
    struct buf path;
};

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
    bool extended = number(start + flags_at, 2) & FLAG_EXTENDED;
    bool skipped = extended && number(start + flags_at + 2, 2) & FLAG_SKIP_WORKTREE;
    reader->at += flags_at + (extended ? 4 : 2);
    if (!read_path(reader))
        return false;
    if (reader->version < 4)
        reader->at = start + (reader->at - start + 7) / 8 * 8;
    struct git_tracked entry = {buf_text(&reader->path), number(start + MODE_AT, 4),
                                number(start + SIZE_AT, 4)};
    if (!skipped && is_plain(entry.path))
        visit(&entry, data);
    return true;
}

bool git_index_visit(const char *git_dir, bool sha256, git_index_visitor *visit, void *data)
{
    autofree char *path = path_join(git_dir, "index");
    autobuf struct buf bytes = {0};
    if (file_read(AT_FDCWD, path, INDEX_MAX, &bytes) < 0)
        return errno == ENOENT;
    if (bytes.len < HEADER_SIZE || !text_starts(bytes.data, "DIRC"))
        return false;
    const unsigned char *start = (const unsigned char *)bytes.data;
    struct reader reader = {start + HEADER_SIZE, start + bytes.len, number(start + 4, 4),
                            .hash_size = sha256 ? 32 : 20};
    bool good = reader.version >= 2 && reader.version <= 4;
    for (uint32_t left = number(start + 8, 4); good && left; left--)
        good = read_entry(&reader, visit, data);
    buf_free(&reader.path);
    /* The rest of a split index is in another file. */
    for (size_t at = (size_t)(reader.at - start); good && at + 8 + reader.hash_size <= bytes.len;
         at += 8 + (size_t)number(start + at + 4, 4))
        good = memcmp(start + at, "link", 4) != 0;
    return good;
}
