#include "session/log/news.h"

#include "base/files.h"
#include "base/io.h"
#include "base/lock.h"
#include "base/text.h"
#include "registry/registry.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The file is a series of strings, each ended by a NUL. Unless it is empty, the first string is
 * this header followed by the version. */
#define HEADER "box-news "

enum {
    NEWS_VERSION = 1,

    /* The file stays small: each start empties it, and one run adds a bounded amount. */
    NEWS_SIZE_MAX = 4 << 20
};

static int open_locked(const struct places *places, const char *id, int flags)
{
    autofree char *path = registry_path(places, id, "news");
    autoclose int file = file_open(AT_FDCWD, path, flags, 0600);
    if (file < 0)
        return -1;

    if (lock_wait(file, LOCK_EX, LOCK_NO_TIMEOUT) < 0)
        return -1;
    return fd_take(&file);
}

/* Whether the file has a header with a version that this release does not know. */
static bool is_from_newer_release(int file)
{
    char first[32] = "";
    if (pread(file, first, sizeof(first) - 1, 0) <= 0)
        return false;
    if (!text_starts(first, HEADER))
        return false;

    uint64_t version;
    bool is_known = text_number(first + strlen(HEADER), NEWS_VERSION, &version);
    return !is_known;
}

void news_add(const struct places *places, const char *id, const struct strv *notices)
{
    if (notices->count == 0)
        return;

    autoclose int file = open_locked(places, id, O_RDWR | O_CREAT | O_APPEND);
    if (file < 0 || is_from_newer_release(file))
        return;

    autobuf struct buf text = {0};
    bool is_empty = lseek(file, 0, SEEK_END) == 0;
    if (is_empty) {
        buf_printf(&text, HEADER "%d", NEWS_VERSION);
        buf_add_char(&text, '\0');
    }

    strv_each (notice, notices)
        buf_add(&text, notice, strlen(notice) + 1);
    io_write_all(file, text.data, text.len);
}

void news_take(const struct places *places, const char *id, struct strv *notices)
{
    autoclose int file = open_locked(places, id, O_RDWR);
    if (file < 0)
        return;

    if (is_from_newer_release(file)) {
        strv_add(notices, "a newer box has left notices for this one; upgrade box to read them");
        return;
    }

    autobuf struct buf text = {0};
    if (io_read_all(file, NEWS_SIZE_MAX, &text) < 0)
        return;
    if (text.len == 0)
        return;
    if (ftruncate(file, 0) < 0)
        return;

    size_t offset = 0;
    if (text_starts(text.data, HEADER))
        offset = strlen(text.data) + 1;

    while (offset < text.len) {
        const char *notice = text.data + offset;
        strv_add(notices, notice);
        offset += strlen(notice) + 1;
    }
}
