#include "session/log/news.h"

#include "base/files.h"
#include "base/io.h"
#include "base/text.h"
#include "registry/registry.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Each start takes what is there, and one run says a bounded amount. */
enum {
    NEWS_MAX = 4 << 20,
    NEWS_VERSION = 1
};

/* Texts that each end with a NUL. The first is this and the version, unless the file is empty. */
#define HEADING "box-news "

static int open_locked(const struct places *places, const char *id, int flags)
{
    autofree char *path = registry_path(places, id, "news");
    autoclose int fd = file_open(AT_FDCWD, path, flags, 0600);
    return fd >= 0 && flock(fd, LOCK_EX) == 0 ? fd_take(&fd) : -1;
}

static bool is_newer(int fd)
{
    char first[32] = "";
    uint64_t version = 0;
    return pread(fd, first, sizeof(first) - 1, 0) > 0 && text_starts(first, HEADING) &&
           !(text_number(first + strlen(HEADING), NEWS_VERSION, &version));
}

void news_add(const struct places *places, const char *id, const struct strv *notices)
{
    autoclose int fd = notices->count ? open_locked(places, id, O_RDWR | O_CREAT | O_APPEND) : -1;
    autobuf struct buf text = {0};
    if (fd < 0 || is_newer(fd))
        return;
    if (lseek(fd, 0, SEEK_END) == 0)
        buf_printf(&text, HEADING "%d%c", NEWS_VERSION, '\0');
    strv_each (notice, notices)
        buf_add(&text, notice, strlen(notice) + 1);
    io_write_all(fd, text.data, text.len);
}

void news_take(const struct places *places, const char *id, struct strv *notices)
{
    autoclose int fd = open_locked(places, id, O_RDWR);
    autobuf struct buf text = {0};
    if (fd >= 0 && is_newer(fd)) {
        strv_add(notices, "a newer box has left notices for this one; upgrade box to read them");
        return;
    }
    if (fd < 0 || io_read_all(fd, NEWS_MAX, &text) < 0 || !text.len || ftruncate(fd, 0) < 0)
        return;
    for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
        if (at || !text_starts(text.data, HEADING))
            strv_add(notices, text.data + at);
}
