#include "programs/unpack/paths.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static int check_parts(const char *given, const struct strv *parts, struct error *err)
{
    if (given[0] == '/')
        return fail(err, "'%.200s' is absolute; paths start at the workspace, without a /", given);
    if (strv_has(parts, ".."))
        return fail(err, "'%.200s' has a .. in it; paths cannot leave the workspace", given);
    if (parts->count > PATHS_DEPTH_MAX)
        return fail(err, "'%.60s...' is more than %d folders deep", given, PATHS_DEPTH_MAX);
    strv_each (part, parts)
        if (strlen(part) > NAME_MAX)
            return fail(err, "the name '%.60s...' is over %d bytes", part, NAME_MAX);
    return 0;
}

char *paths_relative(const char *given, struct error *err)
{
    autostrv struct strv parts = {0};
    if (strlen(given) >= PATH_MAX) {
        error_set(err, "the path '%.60s...' is over %d bytes", given, PATH_MAX - 1);
        return NULL;
    }
    strv_split(&parts, given, '/');
    for (size_t i = parts.count; i-- > 0;)
        if (text_is(parts.items[i], "."))
            strv_remove(&parts, i);
    return check_parts(given, &parts, err) < 0 ? NULL : strv_join(&parts, "/");
}

bool paths_is_reserved(const char *path)
{
    /* Some file systems ignore case. */
    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t len = strcspn(part, "/");
        if ((len == strlen(".box") && strncasecmp(part, ".box", len) == 0) ||
            strncasecmp(part, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0)
            return true;
        part += len;
    }
    return false;
}

static int refuse_step(int parent, const char *name, const char *shown, struct error *err)
{
    struct stat info;
    if ((errno != ELOOP && errno != ENOTDIR) ||
        fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot make the folder '%s'", shown);
    if (S_ISLNK(info.st_mode))
        return fail(err, "'%s' is a link, and nothing is written through a link", shown);
    return fail(err, "'%s' is a file, so it cannot also be a folder", shown);
}

int paths_open_folder(int top, const char *path, unsigned *made, struct error *err)
{
    autoclose int at = dir_open(top, *path ? path : ".");
    if (at >= 0)
        return fd_take(&at);
    autostrv struct strv parts = {0};
    autobuf struct buf shown = {0};
    strv_split(&parts, path, '/');
    strv_each (part, &parts) {
        int parent = at < 0 ? top : at;
        buf_printf(&shown, "%s%s", shown.len ? "/" : "", part);
        bool is_new = mkdirat(parent, part, 0777) == 0;
        int next = is_new || errno == EEXIST ? dir_open(parent, part) : -1;
        if (next < 0)
            return refuse_step(parent, part, buf_text(&shown), err);
        if (made)
            *made += is_new;
        fd_close(&at);
        at = next;
    }
    return at < 0 ? fail_errno(err, "cannot open the workspace") : fd_take(&at);
}

int paths_open_parent(int top, const char *path, unsigned *made, struct error *err)
{
    const char *slash = strrchr(path, '/');
    autofree char *parent = xstrndup(path, slash ? (size_t)(slash - path) : 0);
    return paths_open_folder(top, parent, made, err);
}
