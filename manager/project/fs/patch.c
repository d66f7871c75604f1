/* patch: works out what a diff makes of each file, and commits that as one batch. */
#include "project/fs/serve.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "project/fs/batch.h"
#include "project/fs/draft.h"
#include "project/patch/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    STEPS_MAX = 2000 * 1000 * 1000,
    TURN_WAIT_MS = 5000,
    TURN_POLL_MS = 2,
};

struct patch {
    struct diff diff;
    struct batch batch;
    int64_t steps;
    struct error *err;
};

static bool exists(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool top_exists(const char *path)
{
    autofree char *top = xstrndup(path, strcspn(path, "/"));
    return exists(top);
}

/* `diff -u` names two files, such as f.orig and f, or old/f and new/f. The one that is here is
 * meant; of two, the shorter; and where neither folder is here, the name below them. */
static const char *choose_name(const char *old, const char *new)
{
    const char *old_rest = diff_name_below(old), *new_rest = diff_name_below(new);
    bool are_trees = old_rest && new_rest && text_is(old_rest, new_rest) && !text_is(old, new);
    bool has_old = are_trees ? top_exists(old) : exists(old);
    bool has_new = are_trees ? top_exists(new) : exists(new);
    if (has_old != has_new)
        return has_old ? old : new;
    if (are_trees && !has_old)
        return old_rest;
    return strlen(new) < strlen(old) ? new : old;
}

static void settle_names(struct diff_file *file)
{
    if (file->is_git)
        return;
    autofree char *name = xstrdup(choose_name(file->old, file->new));
    free(file->old);
    free(file->new);
    file->old = xstrdup(name);
    file->new = TAKE(name);
}

static bool is_move(const struct diff_file *file)
{
    return !file->is_new && !file->is_deleted && !text_is(file->old, file->new);
}

static bool leaves(const struct diff_file *file)
{
    return file->is_deleted || (is_move(file) && !file->is_copy);
}

static struct batch_file *find(struct patch *patch, const struct diff_file *change,
                               const char *name)
{
    /* An edit goes through a link, as a write does, unless the link itself is meant. */
    bool follow =
        !change->is_new && !change->is_deleted && !is_move(change) && !S_ISLNK(change->old_mode);
    struct batch_file *file = batch_find(&patch->batch, name, follow);
    if (file && file->commit != change->commit) {
        file->commit = change->commit;
        file->base = file->now;
        file->has_arrived = false;
    }
    return file;
}

/* The parts of one commit have no order: a name may be taken before a later part frees it. */
static bool is_freed_later(const struct patch *patch, const struct diff_file *change)
{
    const struct diff_file *end = patch->diff.files + patch->diff.count;
    for (const struct diff_file *later = change + 1; later < end && later->commit == change->commit;
         later++)
        if (text_is(later->old, change->new) && leaves(later))
            return true;
    return false;
}

/* git knows only whether a file is executable, so the other permissions stay. */
static mode_t next_mode(const struct diff_file *change, mode_t old)
{
    bool runs = change->new_mode & S_IXUSR;
    if (S_ISLNK(change->new_mode))
        return S_IFLNK | 0777;
    if (!old || (change->new_mode && S_ISLNK(old)))
        return S_IFREG | fs_draft_masked(runs ? 0777 : 0666);
    if (!change->new_mode)
        return old;
    return runs ? old | (old & 0444) >> 2 : old & ~(mode_t)0111;
}

static int edit(struct patch *patch, const struct diff_file *change, struct batch_version *version)
{
    static const struct buf nothing;
    autobuf struct buf text = {0};
    if (version->mode && change->old_mode && S_ISLNK(change->old_mode) != S_ISLNK(version->mode))
        return fs_fail(patch->err, EINVAL, "it is %s link", S_ISLNK(version->mode) ? "a" : "no");
    version->mode = next_mode(change, version->mode);
    if (!version->contents)
        version->contents = &nothing;
    if (change->hunk_count &&
        (diff_apply(change, version->contents, &text, &patch->steps, patch->err) < 0 ||
         !(version->contents = batch_keep(&patch->batch, &text))))
        return -1;
    const struct buf *result = version->contents;
    if (change->is_deleted && result->len)
        return fs_fail(patch->err, EINVAL, "it holds more than the patch deletes");
    if (!change->is_deleted && S_ISLNK(version->mode) &&
        (!result->len || strlen(result->data) != result->len))
        return fs_fail(patch->err, EINVAL, "a link cannot hold that text");
    return 0;
}

static int plan(struct patch *patch, struct diff_file *change)
{
    settle_names(change);
    if (text_ends(change->new, "/"))
        return fs_fail(patch->err, EISDIR, "that names a folder");
    struct batch_file *from = find(patch, change, change->old);
    struct batch_file *to = from ? find(patch, change, change->new) : NULL;
    if (!to)
        return -1;
    /* Without git's header, a new file may show only in that its hunk has no old lines. */
    change->is_new |= !from->now.mode && !is_move(change) && change->hunk_count == 1 &&
                      !change->hunks->old.len && !change->hunks->start;
    bool from_base =
        change->is_copy ? from->base.mode : leaves(change) && from->has_arrived && from->base.mode;
    struct batch_version version = from_base ? from->base : from->now;
    if (change->is_new)
        version = (struct batch_version){0};
    if (!change->is_new && !version.mode)
        return S_ISDIR(from->found.st_mode)
                   ? fs_fail(patch->err, EISDIR, "it is a folder")
                   : fs_fail(patch->err, ENOENT, "there is no %s", from->place);
    bool arrives = change->is_new || is_move(change);
    bool displaces = arrives && to->now.mode;
    if (displaces && (to->has_arrived || !is_freed_later(patch, change)))
        return fs_fail(patch->err, EEXIST, "%s exists already", to->place);
    if (edit(patch, change, &version) < 0)
        return -1;
    if (leaves(change) && !from_base)
        from->now = (struct batch_version){0};
    if (!change->is_deleted)
        to->now = version;
    to->has_arrived |= arrives;
    from->will_go &= !leaves(change);
    return 0;
}

/* Marks what the commit that begins with this part removes. */
static int look_ahead(struct patch *patch, const struct diff_file *first)
{
    const struct diff_file *end = patch->diff.files + patch->diff.count;
    for (const struct diff_file *each = first; each < end && each->commit == first->commit;
         each++) {
        if (!each->is_git || !leaves(each))
            continue;
        struct batch_file *file = find(patch, each, each->old);
        if (!file)
            return -1;
        file->will_go = true;
    }
    return 0;
}

static int plan_all(struct patch *patch)
{
    struct diff_file *files = patch->diff.files;
    for (size_t i = 0; i < patch->diff.count; i++) {
        if ((!i || files[i].commit != files[i - 1].commit) && look_ahead(patch, &files[i]) < 0)
            return -1;
        if (plan(patch, &files[i]) < 0)
            return fail_in(patch->err, "%s", files[i].new);
    }
    return batch_check(&patch->batch);
}

static void tell(const struct diff_file *change)
{
    enum fs_news news = change->is_new       ? FS_CREATED
                        : change->is_deleted ? FS_DELETED
                        : !is_move(change)   ? FS_MODIFIED
                        : change->is_copy    ? FS_COPIED
                                             : FS_RENAMED;
    fs_tell((struct fs_item){.news = news}, change->new, change->new,
            is_move(change) ? change->old : NULL);
}

static int receive(struct fs_call *call, struct diff *diff)
{
    autobuf struct buf text = {0};
    struct message *block;
    int more;
    while ((more = fs_receive(call, &block)) > 0) {
        if (text.len + block->len > FS_PATCH_MAX)
            return fs_fail(&call->err, EFBIG, "the patch is over %d MiB; split it",
                           FS_PATCH_MAX >> 20);
        buf_add(&text, block->data, block->len);
    }
    if (more == 0 && call->request.length != FS_UNSET && call->request.length != text.len)
        return fs_fail(&call->err, EINVAL, "the patch has %zu bytes, not those of --length",
                       text.len);
    return more < 0 ? -1 : diff_parse(buf_text(&text), text.len, diff, &call->err);
}

/* Patches to one box take turns, by a lock on its root. Any process there can hold that, so the
 * wait has an end. */
static int take_turn(void)
{
    int root = open("/", O_RDONLY | O_CLOEXEC);
    int64_t deadline = io_clock_ms() + TURN_WAIT_MS;
    while (flock(root, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && io_clock_ms() < deadline)
        poll(NULL, 0, TURN_POLL_MS);
    return root;
}

static void patch_free(struct patch *patch)
{
    diff_free(&patch->diff);
    batch_free(&patch->batch);
}

int fs_patch(struct fs_call *call)
{
    struct error *err = &call->err;
    CLEANUP(patch_free) struct patch patch = {.batch.err = err, .steps = STEPS_MAX, .err = err};
    if (receive(call, &patch.diff) < 0)
        return fail_in(err, "nothing was patched");
    autoclose int turn = take_turn();
    if (plan_all(&patch) < 0 || (!call->request.dry_run && batch_commit(&patch.batch) < 0))
        return fail_in(err, "nothing was patched");
    fd_close(&turn);
    for (size_t i = 0; i < patch.diff.count; i++)
        tell(&patch.diff.files[i]);
    return 0;
}
