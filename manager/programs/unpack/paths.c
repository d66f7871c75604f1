#include "programs/unpack/paths.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* Splits a path into `components`, without the empty and `.` ones, and validates it. */
static int split_and_validate(const char *given, struct strv *components, struct error *err)
{
    if (strlen(given) >= PATH_MAX)
        return fail(err, "the path '%.60s...' is over %d bytes", given, PATH_MAX - 1);
    if (given[0] == '/')
        return fail(err, "'%.200s' is absolute; paths start at the workspace, without a /", given);

    strv_split(components, given, '/');
    for (size_t i = components->count; i > 0; i--) {
        if (text_is(components->items[i - 1], "."))
            strv_remove(components, i - 1);
    }

    if (strv_has(components, ".."))
        return fail(err, "'%.200s' has a .. in it; paths cannot leave the workspace", given);
    if (components->count > PATHS_DEPTH_MAX)
        return fail(err, "'%.60s...' is more than %d folders deep", given, PATHS_DEPTH_MAX);

    strv_each (name, components) {
        if (strlen(name) > NAME_MAX)
            return fail(err, "the name '%.60s...' is over %d bytes", name, NAME_MAX);
    }
    return 0;
}

char *paths_relative(const char *given, struct error *err)
{
    autostrv struct strv components = {0};
    if (split_and_validate(given, &components, err) < 0)
        return NULL;

    return strv_join(&components, "/");
}

/* The name is `len` bytes long. Case is ignored, since some file systems ignore it. */
static bool is_reserved_name(const char *name, size_t len)
{
    if (len == strlen(".box") && strncasecmp(name, ".box", len) == 0)
        return true;
    return strncasecmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0;
}

bool paths_is_reserved(const char *path)
{
    while (*path != '\0') {
        size_t len = strcspn(path, "/");
        if (is_reserved_name(path, len))
            return true;

        path += len;
        path += strspn(path, "/");
    }
    return false;
}

/* Opens a subdirectory, and first creates it if it is missing. Fails with errno. */
static int create_and_open(int parent, const char *name, unsigned *created)
{
    bool is_new = mkdirat(parent, name, ACCESSPERMS) == 0;
    if (!is_new && errno != EEXIST)
        return -1;

    int dir = dir_open(parent, name);
    if (dir >= 0 && is_new && created)
        ++*created;
    return dir;
}

/* Explains why create_and_open has failed. `path` is what the message calls the directory. */
static int fail_to_open(int parent, const char *name, const char *path, struct error *err)
{
    if (errno != ELOOP && errno != ENOTDIR)
        return fail_errno(err, "cannot make the folder '%s'", path);

    struct stat info;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot make the folder '%s'", path);

    if (S_ISLNK(info.st_mode))
        return fail(err, "'%s' is a link, and nothing is written through a link", path);
    return fail(err, "'%s' is a file, so it cannot also be a folder", path);
}

int paths_ensure_dir(int top, const char *path, unsigned *created, struct error *err)
{
    /* Usually it exists already. */
    autoclose int dir = dir_open(top, *path ? path : ".");
    if (dir >= 0)
        return fd_take(&dir);

    autostrv struct strv components = {0};
    strv_split(&components, path, '/');
    if (components.count == 0)
        return fail_errno(err, "cannot open the workspace");

    autobuf struct buf path_so_far = {0};
    int parent = top;
    strv_each (name, &components) {
        if (path_so_far.len > 0)
            buf_add_char(&path_so_far, '/');
        buf_add_text(&path_so_far, name);

        int child = create_and_open(parent, name, created);
        if (child < 0)
            return fail_to_open(parent, name, buf_text(&path_so_far), err);

        fd_close(&dir);
        dir = child;
        parent = child;
    }
    return fd_take(&dir);
}

int paths_ensure_parent(int top, const char *path, unsigned *created, struct error *err)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return paths_ensure_dir(top, "", created, err);

    autofree char *parent = xstrndup(path, (size_t)(slash - path));
    return paths_ensure_dir(top, parent, created, err);
}
