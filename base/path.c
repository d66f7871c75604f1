#include "base/path.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LINKS_MAX = 40 /* the kernel's limit */
};

static bool is_root(const char *path)
{
    return path[0] == '/' && path[1] == '\0';
}

char *path_join(const char *dir, const char *name)
{
    size_t dir_len = strlen(dir);
    size_t name_len = strlen(name);
    char *path = xalloc(dir_len + sizeof("/") + name_len);

    char *end = mempcpy(path, dir, dir_len);
    if (dir_len > 0 && name_len > 0 && dir[dir_len - 1] != '/')
        *end++ = '/';
    memcpy(end, name, name_len + 1);
    return path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return xstrdup(".");
    if (slash == path)
        return xstrdup("/");
    return xstrndup(path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash || slash[1] == '\0')
        return path;
    return slash + 1;
}

const char *path_below(const char *path, const char *dir)
{
    /* The root's only slash is the separator before the rest. */
    size_t len = strlen(dir);
    if (is_root(dir))
        len = 0;

    if (strncmp(path, dir, len) != 0)
        return NULL;
    if (path[len] == '/')
        return path + len + 1;
    if (path[len] == '\0')
        return path + len;
    return NULL;
}

bool path_within(const char *path, const char *dir)
{
    return path_below(path, dir) != NULL;
}

bool path_within_any(const char *path, const struct strv *dirs)
{
    strv_each (dir, dirs) {
        if (path_within(path, dir))
            return true;
    }
    return false;
}

/* Takes the next component off `*rest`, and applies it to the normalized path in `done`, where the
 * root is "". Returns true if that has added a name, and false for `.`, `..` or nothing. */
static bool apply_component(struct buf *done, const char **rest)
{
    const char *name = *rest + strspn(*rest, "/");
    size_t len = strcspn(name, "/");
    *rest = name + len;

    if (len == 0 || (len == 1 && name[0] == '.'))
        return false;

    if (len == 2 && memcmp(name, "..", 2) == 0) {
        if (done->len > 0)
            buf_truncate(done, (size_t)(strrchr(done->data, '/') - done->data));
        return false;
    }

    buf_add_char(done, '/');
    buf_add(done, name, len);
    return true;
}

static char *take_path(struct buf *done)
{
    if (done->len == 0)
        buf_add_char(done, '/');
    return buf_take(done);
}

char *path_clean(const char *path)
{
    struct buf done = {0};

    while (*path)
        apply_component(&done, &path);
    return take_path(&done);
}

char *path_expand(const char *path, const char *home, const char *base)
{
    if (path[0] == '/')
        return xstrdup(path);

    const char *below_home = path_below(path, "~");
    if (below_home)
        return path_join(home, below_home + strspn(below_home, "/"));

    return path_join(base, path);
}

char *path_abbreviate(const char *path, const char *home)
{
    const char *below_home = path_below(path, home);

    if (!below_home || is_root(home))
        return xstrdup(path);
    return path_join("~", below_home);
}

/* A shortcut: file_open refuses every link, so one system call shows that a path has none, where
 * resolving it takes one for each component. It may return false for a path without links. */
static bool has_no_links(const char *path)
{
    /* After a missing component, `..` could lead back to a link that the kernel never gets to. */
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
    autofree char *rewritten = NULL; /* what `rest` points into, once a link has been followed */
    const char *rest = path;
    int followed = 0;

    while (*rest) {
        size_t parent_len = done.len;
        if (!apply_component(&done, &rest))
            continue;

        autofree char *target = file_link_text(AT_FDCWD, done.data);
        if (!target)
            continue;

        followed++;
        if (followed > LINKS_MAX) {
            errno = ELOOP;
            return NULL;
        }
        if (links)
            strv_add_unique(links, done.data);

        /* Go on with the target in place of the link, from the root or from the link's parent. */
        buf_truncate(&done, target[0] == '/' ? 0 : parent_len);
        char *remainder = xformat("%s%s", target, rest);
        free(rewritten);
        rewritten = remainder;
        rest = remainder;
    }

    return take_path(&done);
}

bool path_is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;

    if (stat(a, &first) < 0)
        return false;
    if (stat(b, &second) < 0)
        return false;
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
