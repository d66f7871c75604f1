/* The stored form is a header, the project's path, the approved entries and then the suspects. Each
 * path ends with a NUL, and numbers are in the machine's byte order. */
#include "project/hostruns/ledger.h"

#include "base/files.h"
#include "project/hostruns/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LEDGER_SIZE_MAX = 512 << 20
};

struct stored_header {
    uint32_t version;
    uint32_t approved_count;
    uint32_t suspect_count;
    uint32_t pending_count;
};

struct stored_entry {
    uint32_t mode;
    uint32_t flags;
    uint64_t size;
    uint64_t inode;
    int64_t mtime[2]; /* seconds and nanoseconds */
    int64_t ctime[2];
    struct digest digest;
};

/* The bytes that have not been parsed yet. */
struct reader {
    const char *next;
    size_t left;
};

static bool take_bytes(struct reader *reader, void *out, size_t len)
{
    if (reader->left < len)
        return false;

    memcpy(out, reader->next, len);
    reader->next += len;
    reader->left -= len;
    return true;
}

/* Returns NULL if the text has no end. */
static const char *take_text(struct reader *reader)
{
    const char *text = reader->next;
    size_t len = strnlen(text, reader->left);
    if (len == reader->left)
        return NULL;

    reader->next += len + 1;
    reader->left -= len + 1;
    return text;
}

static enum ledger_status take_header(struct reader *reader, struct stored_header *header,
                                      const char **project)
{
    if (!take_bytes(reader, header, sizeof(*header)) || header->version == 0)
        return LEDGER_DAMAGED;
    if (header->version > LEDGER_VERSION)
        return LEDGER_NEWER;

    *project = take_text(reader);
    return *project ? LEDGER_LOADED : LEDGER_DAMAGED;
}

static bool take_entries(struct reader *reader, uint32_t count, struct catalog *catalog)
{
    for (uint32_t i = 0; i < count; i++) {
        struct stored_entry stored;
        if (!take_bytes(reader, &stored, sizeof(stored)))
            return false;

        const char *path = take_text(reader);
        if (!path || path[0] == '/' || !catalog_path_is_valid(path))
            return false;

        struct entry entry = {
            .path = path,
            .mode = stored.mode,
            .flags = stored.flags,
            .size = stored.size,
            .inode = stored.inode,
            .mtime = {stored.mtime[0], stored.mtime[1]},
            .ctime = {stored.ctime[0], stored.ctime[1]},
            .digest = stored.digest,
        };
        catalog_add(catalog, &entry);
    }

    catalog_sort(catalog);
    return true;
}

enum ledger_status hostruns_ledger_load(int dir, struct hostruns_ledger *ledger)
{
    if (dir < 0)
        return LEDGER_MISSING;

    autobuf struct buf bytes = {0};
    if (file_read(dir, HOSTRUNS_LEDGER_FILE, LEDGER_SIZE_MAX, &bytes) < 0)
        return errno == ENOENT ? LEDGER_MISSING : LEDGER_DAMAGED;

    struct reader reader = {.next = buf_text(&bytes), .left = bytes.len};
    struct stored_header header;
    const char *project;
    enum ledger_status status = take_header(&reader, &header, &project);
    if (status != LEDGER_LOADED)
        return status;

    autoledger struct hostruns_ledger loaded = {0};
    if (!take_entries(&reader, header.approved_count, &loaded.approved))
        return LEDGER_DAMAGED;
    if (!take_entries(&reader, header.suspect_count, &loaded.suspects))
        return LEDGER_DAMAGED;

    *ledger = loaded;
    loaded = (struct hostruns_ledger){0};
    return LEDGER_LOADED;
}

enum ledger_status hostruns_ledger_summarize(int dir, struct ledger_summary *summary)
{
    if (dir < 0)
        return LEDGER_MISSING;

    autoclose int fd = file_open(dir, HOSTRUNS_LEDGER_FILE, O_RDONLY, 0);
    if (fd < 0)
        return errno == ENOENT ? LEDGER_MISSING : LEDGER_DAMAGED;

    char start[sizeof(struct stored_header) + PATH_MAX];
    ssize_t len = read(fd, start, sizeof(start));
    if (len < 0)
        return LEDGER_DAMAGED;

    struct reader reader = {.next = start, .left = (size_t)len};
    struct stored_header header;
    const char *project;
    enum ledger_status status = take_header(&reader, &header, &project);
    if (status != LEDGER_LOADED)
        return status;

    summary->project = xstrdup(project);
    summary->suspect_count = header.suspect_count;
    summary->pending_count = header.pending_count;
    return LEDGER_LOADED;
}

static void add_entries(const struct catalog *catalog, struct buf *out)
{
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *entry = &catalog->entries[i];
        struct stored_entry stored = {
            .mode = entry->mode,
            .flags = entry->flags,
            .size = entry->size,
            .inode = entry->inode,
            .mtime = {entry->mtime.tv_sec, entry->mtime.tv_nsec},
            .ctime = {entry->ctime.tv_sec, entry->ctime.tv_nsec},
            .digest = entry->digest,
        };

        buf_add(out, &stored, sizeof(stored));
        buf_add(out, entry->path, strlen(entry->path) + 1);
    }
}

static bool is_stored_already(int dir, const struct buf *bytes)
{
    autobuf struct buf stored = {0};
    if (file_read(dir, HOSTRUNS_LEDGER_FILE, bytes->len, &stored) < 0)
        return false;

    return stored.len == bytes->len && memcmp(stored.data, bytes->data, bytes->len) == 0;
}

int hostruns_ledger_save(int dir, const char *project, const struct hostruns_ledger *ledger)
{
    struct stored_header header = {
        .version = LEDGER_VERSION,
        .approved_count = (uint32_t)ledger->approved.count,
        .suspect_count = (uint32_t)ledger->suspects.count,
    };
    for (size_t i = 0; i < ledger->suspects.count; i++) {
        if (!(ledger->suspects.entries[i].flags & SUSPECT_REVERTED))
            header.pending_count++;
    }

    autobuf struct buf bytes = {0};
    buf_add(&bytes, &header, sizeof(header));
    buf_add(&bytes, project, strlen(project) + 1);
    add_entries(&ledger->approved, &bytes);
    add_entries(&ledger->suspects, &bytes);

    if (is_stored_already(dir, &bytes))
        return 0;
    return hostruns_state_write(dir, HOSTRUNS_LEDGER_FILE, &bytes) ? 1 : -1;
}

void hostruns_ledger_free(struct hostruns_ledger *ledger)
{
    catalog_free(&ledger->approved);
    catalog_free(&ledger->suspects);
}

void ledger_summary_free(struct ledger_summary *summary)
{
    free(summary->project);
    *summary = (struct ledger_summary){0};
}
