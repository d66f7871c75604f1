/* Taking contents out of a store. Every way out checks them against their digest. */
#include "project/store/store_parts.h"

#include "base/files.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <nettle/sha2.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HOLE_SIZE = 64 << 10
};

static int fail_lost(const char *how, struct error *err)
{
    error_set(err, "the stored copy is %s", how);
    err->code = EBADMSG;
    return -1;
}

static int fail_output(struct error *err)
{
    return fail_errno(err, "cannot write it");
}

int store_open_item(struct store *store, const struct item *item)
{
    if (item->is_draft && item->pack) {
        pthread_mutex_lock(&store->mutex);
        int flushed = pack_flush(store);
        pthread_mutex_unlock(&store->mutex);
        if (flushed < 0)
            return -1;
    }
    enum store_folder folder = item->is_draft ? FOLDER_DRAFTS
                               : item->pack   ? FOLDER_PACKS
                                              : FOLDER_LARGE;
    struct digest_text name = item->pack ? pack_name(item->pack) : digest_print(&item->digest);
    return file_open(store->folders[folder], name.text, O_RDONLY, 0);
}

static int find(struct store *store, const struct digest *digest, struct item *item,
                struct error *err)
{
    int found = store_look_up(store, digest, item, err);
    return found > 0 ? 0 : found < 0 ? -1 : fail_lost("missing", err);
}

static int stream_item(struct store *store, const struct item *item, store_sink *sink,
                       void *context, struct error *err)
{
    autoclose int fd = store_open_item(store, item);
    if (fd < 0)
        return errno == ENOENT ? fail_lost("missing", err) : store_fail_read(store, err);
    size_t room = item->size < STORE_BLOCK ? (size_t)item->size : STORE_BLOCK;
    autofree char *block = xresize(NULL, room + 1, 1);
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (uint64_t done = 0, left; (left = item->size - done);) {
        ssize_t len = pread(fd, block, left < room ? left : room, (off_t)(item->offset + done));
        if (len < 0 && errno != EIO)
            return store_fail_read(store, err);
        if (len <= 0)
            break;
        sha256_update(&hash, (size_t)len, (const uint8_t *)block);
        if (sink && sink(context, block, (size_t)len, err) < 0)
            return -1;
        done += (uint64_t)len;
    }
    struct digest found;
    sha256_digest(&hash, DIGEST_SIZE, found.bytes);
    bool is_damaged = !digest_is(&found, &item->digest);
    if (is_damaged != item->is_damaged)
        store_set_damaged(store, &item->digest, is_damaged);
    return is_damaged ? fail_lost("damaged", err) : 0;
}

int store_stream(struct store *store, const struct digest *digest, store_sink *sink, void *context,
                 struct error *err)
{
    struct item item;
    return find(store, digest, &item, err) < 0 ? -1 : stream_item(store, &item, sink, context, err);
}

int store_verify(struct store *store, const struct digest *digest, struct error *err)
{
    return store_stream(store, digest, NULL, NULL, err);
}

static int to_buffer(void *buffer, const char *data, size_t len, struct error *err)
{
    (void)err;
    buf_add(buffer, data, len);
    return 0;
}

int store_read(struct store *store, const struct digest *digest, size_t cap, struct buf *out,
               struct error *err)
{
    struct item item;
    size_t before = out->len;
    if (find(store, digest, &item, err) < 0)
        return -1;
    if (item.size > cap) {
        errno = EFBIG;
        return fail_errno(err, "cannot hold it in memory");
    }
    buf_reserve(out, (size_t)item.size);
    if (stream_item(store, &item, to_buffer, out, err) == 0)
        return 0;
    buf_truncate(out, before);
    return -1;
}

int sparse_write(struct sparse_file *file, const char *data, size_t len)
{
    for (size_t part; len; data += part, len -= part, file->size += part) {
        part = len < HOLE_SIZE ? len : HOLE_SIZE;
        bool is_hole = part == HOLE_SIZE && !data[0] && memcmp(data, data + 1, part - 1) == 0;
        if (is_hole ? lseek(file->fd, (off_t)part, SEEK_CUR) < 0
                    : io_write_all(file->fd, data, part) < 0)
            return -1;
    }
    return 0;
}

static int to_sparse_file(void *file, const char *data, size_t len, struct error *err)
{
    return sparse_write(file, data, len) < 0 ? fail_output(err) : 0;
}

static int to_descriptor(void *fd, const char *data, size_t len, struct error *err)
{
    return io_write_all(*(int *)fd, data, len) < 0 ? fail_output(err) : 0;
}

static bool is_empty_file(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size == 0 &&
           !(fcntl(fd, F_GETFL) & O_APPEND);
}

int store_copy(struct store *store, const struct digest *digest, int fd, struct error *err)
{
    struct item item;
    if (find(store, digest, &item, err) < 0)
        return -1;
    if (item.pack || !is_empty_file(fd))
        return stream_item(store, &item, to_descriptor, &fd, err);
    autoclose int stored = store_open_item(store, &item);
    if (stored >= 0 && ioctl(fd, FICLONE, stored) == 0)
        return lseek(fd, 0, SEEK_END) < 0 ? fail_output(err)
                                          : stream_item(store, &item, NULL, NULL, err);
    struct sparse_file file = {.fd = fd};
    if (stream_item(store, &item, to_sparse_file, &file, err) < 0)
        return -1;
    return ftruncate(fd, (off_t)file.size) < 0 ? fail_output(err) : 0;
}
