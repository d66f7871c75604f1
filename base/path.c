#include "base/path.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LINKS_MAX = 40
}; /* the kernel's limit */

char *path_join(const char *dir, const char *name)
{
    size_t len = strlen(dir);
    char *path = xalloc(len + strlen(name) + 2);
    char *end = mempcpy(path, dir, len);
    if (len && dir[len - 1] != '/' && *name)
        *end++ = '/';
    memcpy(end, name, strlen(name) + 1);
    return path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

const char *path_below(const char *path, const char *dir)
{
    size_t len = dir[0] == '/' && !dir[1] ? 0 : strlen(dir);
    if (strncmp(path, dir, len) != 0)
        return NULL;
    return path[len] == '/' ? path + len + 1 : path[len] == '\0' ? path + len : NULL;
}

bool path_within(const char *path, const char *dir)
{
    return path_below(path, dir) != NULL;
}

bool path_within_any(const char *path, const struct strv *dirs)
{
    strv_each (dir, dirs)
        if (path_within(path, dir))
            return true;
    return false;
}

/* Applies the next part of `*rest` to `done`, where the root is "". True if it adds a name. */
static bool step(struct buf *done, const char **rest)
{
    const char *part = *rest + strspn(*rest, "/");
    size_t len = strcspn(part, "/");
    *rest = part + len;
    if (len == 0 || (len == 1 && part[0] == '.'))
        return false;
    if (len == 2 && part[0] == '.' && part[1] == '.') {
        if (done->len)
            buf_truncate(done, (size_t)(strrchr(done->data, '/') - done->data));
        return false;
    }
    buf_add_char(done, '/');
    buf_add(done, part, len);
    return true;
}

static char *finish(struct buf *done)
{
    if (done->len == 0)
        buf_add_char(done, '/');
    return buf_take(done);
}

char *path_clean(const char *path)
{
    struct buf done = {0};
    while (*path)
        step(&done, &path);
    return finish(&done);
}

char *path_expand(const char *path, const char *home, const char *base)
{
    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0'))
        return path_join(home, path + 1 + strspn(path + 1, "/"));
    return path[0] == '/' ? xstrdup(path) : path_join(base, path);
}

char *path_abbreviate(const char *path, const char *home)
{
    const char *rest = strcmp(home, "/") == 0 ? NULL : path_below(path, home);
    return rest ? path_join("~", rest) : xstrdup(path);
}

/* One call tells this of most paths, where the walk takes one for each part. */
static bool has_no_links(const char *path)
{
    if (path[0] != '/' || strstr(path, "/.."))
        return false;
    autoclose int fd = file_open(AT_FDCWD, path, O_PATH, 0);
    return fd >= 0 || errno == ENOENT;
}

char *path_resolve(const char *path, struct strv *links)
{
    if (has_no_links(path))
        return path_clean(path);
    autobuf struct buf done = {0};
    autofree char *pending = NULL;
    for (int followed = 0; *path;) {
        size_t before = done.len;
        autofree char *text = step(&done, &path) ? file_link_text(AT_FDCWD, done.data) : NULL;
        if (!text)
            continue;
        if (++followed > LINKS_MAX) {
            errno = ELOOP;
            return NULL;
        }
        if (links)
            strv_add_unique(links, done.data);
        buf_truncate(&done, text[0] == '/' ? 0 : before);
        char *rest = xformat("%s%s", text, path);
        free(pending);
        path = pending = rest;
    }
    return finish(&done);
}

bool path_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
