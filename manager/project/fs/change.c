/* write, mkdir and rm. */
#include "project/fs/serve.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "project/fs/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static int fill(struct fs_call *call, int fd, const char *path)
{
    uint64_t total = 0, promised = call->request.length;
    struct message *block;
    int more = 0;
    while (total <= promised && (more = fs_receive(call, &block)) > 0) {
        total += block->len;
        if (io_write_all(fd, block->data, block->len) < 0)
            return fail_errno(&call->err, "cannot write %s", path);
    }
    if (more >= 0 && promised != FS_UNSET && total != promised)
        return fs_fail(&call->err, EINVAL,
                       "%s was not written: the input is %s than the %" PRIu64 " bytes of --length",
                       path, total < promised ? "shorter" : "longer", promised);
    return more;
}

int fs_write(struct fs_call *call)
{
    const char *path = call->paths.items[0];
    autofsdraft struct fs_draft draft = FS_DRAFT_NONE;
    autostrv struct strv made = {0};
    struct stat info;
    if (text_ends(path, "/") || text_ends(path, "/."))
        return fs_fail(&call->err, EISDIR, "cannot write %s: that names a folder", path);
    if (stat(path, &info) == 0 && fs_require_file(info.st_mode, "write", path, &call->err) < 0)
        return -1;
    autofree char *place = fs_locate(path, true);
    if (!place || fs_draft_open(&draft, place) < 0)
        return fail_errno(&call->err, "cannot write %s", path);
    if (fill(call, draft.fd, path) < 0)
        return -1;
    if (fs_draft_commit(&draft, call->request.mode, &made) < 0) {
        fs_unmake(&made);
        return fail_errno(&call->err, "cannot write %s", path);
    }
    return fs_tell_entry(call, place);
}

static int make_folder(const char *place, uint64_t mode, struct strv *made)
{
    struct stat info;
    if (stat(place, &info) == 0) {
        errno = EEXIST;
        return S_ISDIR(info.st_mode) ? 0 : -1;
    }
    if (fs_make_parents(place, made) < 0)
        return -1;
    if (mkdir(place, mode == FS_UNSET ? 0777 : (mode_t)mode) < 0)
        return errno == EEXIST && stat(place, &info) == 0 && S_ISDIR(info.st_mode) ? 0 : -1;
    return mode == FS_UNSET ? 0 : chmod(place, (mode_t)mode);
}

int fs_mkdir(struct fs_call *call)
{
    strv_each (path, &call->paths) {
        autostrv struct strv made = {0};
        autofree char *place = fs_locate(path, true);
        if (!place || make_folder(place, call->request.mode, &made) < 0) {
            fs_unmake(&made);
            return fail_errno(&call->err, "cannot make the folder %s", path);
        }
        if (fs_tell_entry(call, place) < 0)
            return -1;
    }
    return 0;
}

static bool ends_in_dots(const char *path)
{
    autostrv struct strv parts = {0};
    strv_split(&parts, path, '/');
    const char *last = parts.count ? parts.items[parts.count - 1] : ".";
    return text_is(last, ".") || text_is(last, "..");
}

static int remove_one(const char *place, bool recursive)
{
    struct stat info;
    if (lstat(place, &info) < 0)
        return -1;
    /* Asked first: the project, or any mount, is not emptied only to be found irremovable. */
    if (fs_is_mount(place)) {
        errno = EBUSY;
        return -1;
    }
    if (!S_ISDIR(info.st_mode))
        return unlink(place);
    int removed = rmdir(place);
    if (removed == 0 || errno != ENOTEMPTY || !recursive)
        return removed;
    return tree_remove(AT_FDCWD, place);
}

int fs_remove(struct fs_call *call)
{
    strv_each (path, &call->paths) {
        if (ends_in_dots(path))
            return fs_fail(&call->err, EINVAL, "will not remove %s; name the folder itself", path);
        autofree char *place = fs_locate(path, false);
        if (place && remove_one(place, call->request.recursive) == 0) {
            fs_tell((struct fs_item){.news = FS_DELETED}, path, place, NULL);
        } else if (errno != ENOENT || !call->request.force) {
            error_set_errno(&call->err, "cannot remove %s", path);
            if (errno == EBUSY)
                error_append(&call->err, "the box has a mount there, or below");
            return call->err.code == ENOTEMPTY ? fail_hint(&call->err, "-r removes all in it") : -1;
        }
    }
    return 0;
}
