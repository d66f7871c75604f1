/* Reads the files and links that the stat cache does not vouch for. */
#include "project/snapshot/scan_parts.h"

#include "base/files.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <nettle/sha2.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 256 << 10,
    BATCH_FILES = 64,
    BATCH_BYTES = 1 << 20,
    ATTEMPTS = 3,
    TICK_MS = 20, /* twice the kernel's longest */
    REREAD_MAX = 64 << 20,
};

struct reading {
    struct scan *scan;
    struct entry **pending;
    size_t count;
    uint64_t total_bytes;

    pthread_mutex_t lock; /* for the rest */
    size_t next;
    int large[SCAN_THREADS_MAX]; /* descriptors whose offsets count as progress */
};

struct reader {
    struct reading *reading;
    struct scan *scan;
    unsigned number;
    char *block;
    struct buf folder_path;
    int folder;
    bool met_disk; /* a read has had to wait for it */
};

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* No program can set a ctime, and each write moves it. */
static bool same_status(const struct entry *a, const struct entry *b)
{
    return same_time(a->ctime, b->ctime) && same_time(a->mtime, b->mtime) && a->inode == b->inode &&
           a->size == b->size && a->mode == b->mode;
}

/* Whether a write from now on could leave the ctime as it is. */
static bool is_within_tick(struct timespec ctime)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    /* Where times are whole seconds, as with sshfs, the ctime is often a copy of the mtime. */
    if (!ctime.tv_nsec)
        return true;
    if (ctime.tv_sec < now.tv_sec - 10 || ctime.tv_sec > now.tv_sec)
        return ctime.tv_sec > now.tv_sec;
    int64_t age_ms = (now.tv_sec - ctime.tv_sec) * 1000 + (now.tv_nsec - ctime.tv_nsec) / 1000000;
    return age_ms <= TICK_MS;
}

/* Writes to a mapped page move the ctime only once. The kernel grants a read lease only on a file
 * that nobody has open or mapped for writing. SIGURG, which is ignored, tells of a writer since. */
static bool may_have_writer(int fd)
{
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return true;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static void take_contents(struct reader *reader, size_t len, struct entry *entry)
{
    struct store *store = reader->scan->request->store;
    struct error err;
    entry->size = len;
    if (!store)
        entry->digest = digest_of(reader->block, len);
    else if (store_put(store, reader->block, len, &entry->digest, &err) < 0)
        scan_fail(reader->scan, &err);
}

static int hash_file(struct reader *reader, int fd, struct entry *entry)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    entry->size = 0;
    for (ssize_t len; !reader->scan->stopped && (len = read(fd, reader->block, BLOCK_SIZE));) {
        if (len < 0)
            return -1;
        sha256_update(&hash, (size_t)len, (const uint8_t *)reader->block);
        entry->size += (uint64_t)len;
    }
    sha256_digest(&hash, DIGEST_SIZE, entry->digest.bytes);
    return 0;
}

static void show_offset_of(struct reader *reader, int fd)
{
    pthread_mutex_lock(&reader->reading->lock);
    reader->reading->large[reader->number] = fd;
    pthread_mutex_unlock(&reader->reading->lock);
}

static int read_large(struct reader *reader, int fd, struct entry *entry)
{
    struct store *store = reader->scan->request->store;
    struct error err;
    int result = 0;
    if (lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    show_offset_of(reader, fd);
    if (!store) {
        result = hash_file(reader, fd, entry);
    } else if (store_put_fd(store, fd, &entry->digest, &entry->size, &err) < 0) {
        error_prefix(&err, "%.1000s", entry->path);
        scan_fail(reader->scan, &err);
    }
    show_offset_of(reader, -1);
    return result;
}

static int read_contents(struct reader *reader, int fd, struct entry *entry)
{
    if (entry->size < BLOCK_SIZE) {
        ssize_t len = preadv2(fd, &(struct iovec){reader->block, BLOCK_SIZE}, 1, 0, RWF_NOWAIT);
        reader->met_disk |= len < 0 && errno == EAGAIN;
        if (len < 0 || (uint64_t)len != entry->size)
            len = pread(fd, reader->block, BLOCK_SIZE, 0);
        if (len < 0)
            return -1;
        if ((uint64_t)len == entry->size) {
            take_contents(reader, (size_t)len, entry);
            return 0;
        }
    }
    return read_large(reader, fd, entry);
}

/* A file that keeps changing is kept as last read. */
static int read_file(struct reader *reader, const char *name, struct entry *entry)
{
    autoclose int fd = scan_open_file(reader->scan, reader->folder, name);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    if (!S_ISREG(info.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    mode_t listed = entry->mode;
    struct entry after;
    for (int attempt = 0; attempt < ATTEMPTS && !reader->scan->stopped; attempt++) {
        scan_set_status(entry, &info);
        bool is_racy =
            is_within_tick(entry->ctime) || (reader->scan->request->is_live && may_have_writer(fd));
        if (read_contents(reader, fd, entry) < 0 || fstat(fd, &info) < 0)
            return -1;
        scan_set_status(&after, &info);
        bool is_steady = same_status(entry, &after);
        entry->flags |= is_racy || !is_steady ? ENTRY_RACY : 0;
        if (is_steady || entry->size > REREAD_MAX)
            break;
    }
    /* It may just now be unlocked under another of its names. */
    if (!(listed & S_IRUSR))
        entry->mode = listed;
    return 0;
}

static int read_link(struct reader *reader, const char *name, struct entry *entry)
{
    if (is_within_tick(entry->ctime))
        entry->flags = ENTRY_RACY;
    ssize_t len = readlinkat(reader->folder, name, reader->block, PATH_MAX);
    if (len < 0)
        return -1;
    take_contents(reader, (size_t)len, entry);
    return 0;
}

/* Makes the reader's folder the entry's, and returns its name there or NULL. */
static const char *go_to(struct reader *reader, const struct entry *entry)
{
    const char *name = path_name(entry->path);
    size_t len = (size_t)(name - entry->path);
    struct buf *open = &reader->folder_path;
    if (reader->folder < 0 || open->len != len || memcmp(buf_text(open), entry->path, len) != 0) {
        fd_close(&reader->folder);
        buf_truncate(open, 0);
        buf_add(open, entry->path, len);
        reader->folder = scan_open_folder(reader->scan->project, buf_text(open), O_PATH);
    }
    return reader->folder < 0 ? NULL : name;
}

/* Small files that are not in memory take a wait each, unless the disk gets many at once. */
static void ask_ahead(struct reader *reader, struct entry *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = S_ISREG(entries[i]->mode) ? go_to(reader, entries[i]) : NULL;
        autoclose int fd = name ? file_open(reader->folder, name, O_RDONLY, 0) : -1;
        if (fd >= 0)
            posix_fadvise(fd, 0, BLOCK_SIZE, POSIX_FADV_WILLNEED);
    }
}

static int read_entry(struct reader *reader, struct entry *entry)
{
    const char *name = go_to(reader, entry);
    if (!name)
        return -1;
    return S_ISLNK(entry->mode) ? read_link(reader, name, entry) : read_file(reader, name, entry);
}

/* Neighbours go together, since they share a folder. */
static size_t take_batch(struct reading *reading, size_t *first)
{
    pthread_mutex_lock(&reading->lock);
    *first = reading->next;
    for (uint64_t bytes = 0; reading->next < reading->count && bytes < BATCH_BYTES &&
                             reading->next - *first < BATCH_FILES;)
        bytes += reading->pending[reading->next++]->size;
    size_t count = reading->next - *first;
    pthread_mutex_unlock(&reading->lock);
    return count;
}

static void work(void *job, unsigned number)
{
    struct reading *reading = job;
    struct scan *scan = reading->scan;
    autofree char *block = xresize(NULL, BLOCK_SIZE, 1);
    struct reader reader = {reading, scan, number, block, .folder = -1};
    for (size_t first, count; !scan->stopped && (count = take_batch(reading, &first));) {
        uint64_t bytes = 0;
        bool has_asked = reader.met_disk = false;
        for (size_t i = first; i < first + count; i++) {
            if (reader.met_disk && !has_asked)
                ask_ahead(&reader, reading->pending + i, first + count - i);
            has_asked = reader.met_disk;
            struct entry *entry = reading->pending[i];
            bytes += entry->size;
            if (read_entry(&reader, entry) == 0)
                continue;
            entry->flags = ENTRY_UNREAD;
            entry->digest = (struct digest){0};
            if (scan_trouble(scan, entry->path) == SCAN_VANISHED)
                entry->mode = 0;
        }
        scan->files += count;
        scan->bytes += bytes;
    }
    fd_close(&reader.folder);
    buf_free(&reader.folder_path);
}

static void tick(void *job)
{
    struct reading *reading = job;
    struct scan *scan = reading->scan;
    uint64_t bytes = scan->bytes;
    pthread_mutex_lock(&reading->lock);
    for (size_t i = 0; i < COUNT(reading->large); i++) {
        off_t offset = reading->large[i] < 0 ? 0 : lseek(reading->large[i], 0, SEEK_CUR);
        bytes += offset > 0 ? (uint64_t)offset : 0;
    }
    pthread_mutex_unlock(&reading->lock);
    progress_tell(scan->request->progress, scan->request->store ? "saving" : "reading", scan->files,
                  bytes, reading->total_bytes);
}

/* Both catalogs are in order, so one pass over each finds the pairs. */
static void find_pending(struct reading *reading, struct catalog *catalog)
{
    const struct scan_request *request = reading->scan->request;
    size_t at = 0, known = request->known ? request->known->count : 0;
    for (size_t i = 0; i < catalog->count; i++) {
        struct entry *entry = &catalog->entries[i];
        const struct entry *old = NULL;
        for (int order = -1; order < 0 && at < known; at += order <= 0) {
            const struct entry *each = &request->known->entries[at];
            order = strcmp(each->path, entry->path) ? catalog_compare(each->path, entry->path) : 0;
            old = order == 0 ? each : NULL;
        }
        if (S_ISDIR(entry->mode))
            continue;
        if (old && !old->flags && !entry->flags && same_status(old, entry) &&
            (!request->store || store_has(request->store, &old->digest))) {
            entry->digest = old->digest;
            continue;
        }
        if (request->file_max && entry->size > request->file_max) {
            entry->flags = ENTRY_UNREAD;
            continue;
        }
        reading->pending[reading->count++] = entry;
        reading->total_bytes += entry->size;
    }
}

void scan_read(struct scan *scan, struct catalog *catalog)
{
    autofree struct entry **pending = xresize(NULL, catalog->count + 1, sizeof(struct entry *));
    struct reading reading = {scan, pending, .lock = PTHREAD_MUTEX_INITIALIZER};
    memset(reading.large, -1, sizeof(reading.large));
    find_pending(&reading, catalog);
    if (!reading.count)
        return;
    scan->files = scan->bytes = 0;
    scan_together(&(struct scan_crew){work, tick, &reading},
                  1 + reading.count / BATCH_FILES + reading.total_bytes / BATCH_BYTES);
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->entries[i].mode)
            catalog->entries[kept++] = catalog->entries[i];
    catalog->count = kept;
}
