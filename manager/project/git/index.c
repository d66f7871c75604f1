#include "project/git/index.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    INDEX_MAX = 256 << 20,
    /* Every run reads the index, and fresh memory for all of it costs more than the parsing. */
    WINDOW_SIZE = 64 << 10,
    ENTRY_MAX = 128 + PATH_MAX,
    HEADER_SIZE = 12,
    MODE_AT = 24,
    SIZE_AT = 36,
    HASH_AT = 40,
    FLAG_NAME_LENGTH = 0xfff,
    FLAG_EXTENDED = 0x4000,
    FLAG_SKIP_WORKTREE = 0x4000, /* among the extended ones */
};

struct reader {
    int fd;
    size_t size, window_offset;
    struct buf window;
    const unsigned char *at, *end; /* in the window, which a NUL follows */
    uint32_t version;
    size_t hash_size;
    struct buf path;   /* the last, in version 4 */
    struct buf shared; /* the name of the file that holds the rest of a split index */
    bool wants_all;    /* also entries that git skips, and those with an odd path or none */
};

static void reader_free(struct reader *reader)
{
    buf_free(&reader->window);
    buf_free(&reader->path);
    buf_free(&reader->shared);
}

#define autoindex CLEANUP(reader_free)

static uint32_t number(const unsigned char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof(value));
    return ntohl(value);
}

static size_t reader_offset(const struct reader *reader)
{
    return reader->window_offset + (size_t)((const char *)reader->at - reader->window.data);
}

static bool reader_fill(struct reader *reader, size_t offset)
{
    size_t len = MIN(WINDOW_SIZE, reader->size - offset);
    buf_truncate(&reader->window, 0);
    if (pread(reader->fd, buf_reserve(&reader->window, len), len, (off_t)offset) != (ssize_t)len)
        return false;
    buf_commit(&reader->window, len);
    reader->window_offset = offset;
    reader->at = (const unsigned char *)reader->window.data;
    reader->end = reader->at + len;
    return true;
}

/* Afterwards the window holds a whole entry, or the rest of the file. */
static bool reader_skip(struct reader *reader, size_t len)
{
    size_t offset = reader_offset(reader), window_end = reader->window_offset + reader->window.len;
    if (len > reader->size - offset)
        return false;
    if (offset + len + ENTRY_MAX > window_end && window_end < reader->size)
        return reader_fill(reader, offset + len);
    reader->at += len;
    return true;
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
static const char *read_path(struct reader *reader, const unsigned char **at, size_t *len)
{
    size_t drop = 0;
    if (reader->version == 4) {
        for (drop = **at & 127; *(*at)++ & 128 && drop <= PATH_MAX;)
            drop = (drop + 1) << 7 | (**at & 127);
    }
    if (drop > reader->path.len || *at >= reader->end)
        return NULL;
    const char *path = (const char *)*at;
    *len = strlen(path);
    *at += *len + 1;
    if (reader->version == 4) {
        buf_truncate(&reader->path, reader->path.len - drop);
        buf_add(&reader->path, path, *len);
        path = buf_text(&reader->path);
        *len = reader->path.len;
    }
    return *len <= PATH_MAX ? path : NULL;
}

static bool read_entry(struct reader *reader, git_index_visitor *visit, void *data)
{
    const unsigned char *start = reader->at;
    size_t flags_at = HASH_AT + reader->hash_size, len = 0;
    if (reader->end - start < (ptrdiff_t)flags_at + 4)
        return false;
    uint32_t both = number(start + flags_at), flags = both >> 16;
    bool extended = flags & FLAG_EXTENDED, skipped = extended && both & FLAG_SKIP_WORKTREE;
    const unsigned char *at = start + flags_at + (extended ? 4 : 2);
    const char *path = read_path(reader, &at, &len);
    /* Git goes by the stated length, and so would read other entries than these. */
    if (!path || (flags & FLAG_NAME_LENGTH) != MIN(len, FLAG_NAME_LENGTH))
        return false;
    struct git_tracked entry = {path, number(start + MODE_AT), number(start + SIZE_AT)};
    if (reader->wants_all || (!skipped && is_plain(path)))
        visit(&entry, data);
    size_t taken = (size_t)(at - start);
    return reader_skip(reader, reader->version < 4 ? (taken + 7) / 8 * 8 : taken);
}

static bool find_shared(struct reader *reader)
{
    while ((size_t)(reader->end - reader->at) >= 8 + reader->hash_size) {
        if (memcmp(reader->at, "link", 4) == 0) {
            buf_truncate(&reader->shared, 0);
            buf_add_text(&reader->shared, "sharedindex.");
            for (size_t i = 0; i < reader->hash_size; i++)
                buf_printf(&reader->shared, "%02x", reader->at[8 + i]);
        }
        size_t left = reader->size - reader_offset(reader) - 8;
        if (!reader_skip(reader, 8 + MIN(number(reader->at + 4), left)))
            return false;
    }
    return true;
}

static bool read_file(struct reader *reader, const char *git_dir, const char *name,
                      git_index_visitor *visit, void *data)
{
    autofree char *path = path_join(git_dir, name);
    autoclose int fd = file_open(AT_FDCWD, path, O_RDONLY, 0);
    struct stat info;
    if (fd < 0)
        return errno == ENOENT;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size < HEADER_SIZE ||
        info.st_size > INDEX_MAX)
        return false;
    reader->fd = fd;
    reader->size = (size_t)info.st_size;
    if (!reader_fill(reader, 0) || memcmp(reader->at, "DIRC", 4) != 0)
        return false;
    reader->version = number(reader->at + 4);
    uint32_t left = number(reader->at + 8);
    bool good = reader->version >= 2 && reader->version <= 4 && reader_skip(reader, HEADER_SIZE);
    for (; good && left; left--)
        good = read_entry(reader, visit, data);
    return good && find_shared(reader);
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
