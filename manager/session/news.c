#include "session/news.h"

#include "base/files.h"
#include "base/io.h"
#include "registry/registry.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Each start takes what is there, and one run says a bounded amount. */
enum {
    NEWS_MAX = 4 << 20
};

static int open_locked(const struct places *places, const char *id, int flags)
{
    autofree char *path = registry_path(places, id, "news");
    autoclose int fd = file_open(AT_FDCWD, path, flags, 0600);
    return fd >= 0 && flock(fd, LOCK_EX) == 0 ? fd_take(&fd) : -1;
}

void news_add(const struct places *places, const char *id, const struct strv *notices)
{
    autoclose int fd = notices->count ? open_locked(places, id, O_WRONLY | O_CREAT | O_APPEND) : -1;
    strv_each (notice, notices)
        if (fd < 0 || io_write_all(fd, notice, strlen(notice) + 1) < 0)
            return;
}

void news_take(const struct places *places, const char *id, struct strv *notices)
{
    autoclose int fd = open_locked(places, id, O_RDWR);
    autobuf struct buf text = {0};
    if (fd < 0 || io_read_all(fd, NEWS_MAX, &text) < 0 || !text.len || ftruncate(fd, 0) < 0)
        return;
    for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
        strv_add(notices, text.data + at);
}
