/* Between a box's private config and the host's: inert changes go out, and the host's come in.
 *
 * "host" and "copy" in the orders are the two texts as last seen, so each change is three-way. */
#include "project/git/guard.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST_LOCK "config.lock"
#define LOCK_MARK "# box holds this lock\n"

enum {
    CHANGES_MAX = 512,
    LOCK_PATIENCE_MS = 1000,
    LOCK_RETRY_US = 5000,
    NAMED_MAX = 8 /* keys in one notice */
};

struct carry {
    struct git_guard *guard;
    cJSON *orders; /* of this copy */
    const char *file;
    struct git_reach reach;
    struct buf text; /* the host's, with the changes so far */
    struct git_config host, before, after;
    struct strv dropped;
    struct strv news; /* true once the text is written */
};

static void carry_free(struct carry *carry)
{
    buf_free(&carry->text);
    git_config_free(&carry->host);
    git_config_free(&carry->before);
    git_config_free(&carry->after);
    strv_free(&carry->dropped);
    strv_free(&carry->news);
}

static char *name_keys(const struct strv *keys)
{
    struct buf text = {0};
    for (size_t i = 0; i < keys->count && i < NAMED_MAX; i++)
        buf_printf(&text, "%s%.100s", i ? ", " : "", keys->items[i]);
    if (keys->count > NAMED_MAX)
        buf_printf(&text, " and %zu more", keys->count - NAMED_MAX);
    return buf_take(&text);
}

static char *joined(const struct git_config *config, const char *key)
{
    autostrv struct strv values = {0};
    git_config_values(config, key, &values);
    return strv_join(&values, "\n");
}

static void set_on_host(struct carry *carry, const char *key, const struct strv *values)
{
    git_config_set(&carry->text, key, values);
    git_config_free(&carry->host);
    git_config_parse(buf_text(&carry->text), &carry->host);
}

/* Git would take the name of a remote that is gone for a path in the project. */
static void forget_remote(struct carry *carry, const char *name)
{
    static const char *const naming[] = {"branch.*.remote", "branch.*.pushremote",
                                         "remote.pushdefault", NULL};
    autostrv struct strv keys = {0};
    for (size_t i = 0; i < carry->host.count; i++)
        if (git_key_matches(carry->host.items[i].key, naming) &&
            text_is(carry->host.items[i].value, name))
            strv_add(&keys, carry->host.items[i].key);
    strv_each (key, &keys)
        set_on_host(carry, key, &(struct strv){0});
}

/* A name keeps its URL, even if the box removes it first and adds it again. */
static bool may_change_url(struct carry *carry, const char *key, const char *old, const char *new)
{
    cJSON *removed = json_get(carry->orders, "removed");
    if (!removed)
        removed = cJSON_AddObjectToObject(carry->orders, "removed");
    autofree char *name = git_key_subject(key);
    if (*new && (*old || !text_is(json_string(removed, key, new), new)))
        return false;
    if (!*new)
        json_set_string(removed, key, old);
    if (!text_starts(key, "remote."))
        return true;
    if (!*new)
        forget_remote(carry, name);
    strv_add_owned(&carry->news,
                   xformat("git: the box %s the remote %s (%s) in %s", *new ? "added" : "removed",
                           name, *new ? new : old, carry->file));
    return true;
}

static void carry_key(struct carry *carry, const char *key)
{
    autostrv struct strv values = {0};
    git_config_values(&carry->after, key, &values);
    autofree char *host = joined(&carry->host, key), *before = joined(&carry->before, key),
                  *after = joined(&carry->after, key);
    if (text_is(host, after))
        return;
    bool good = git_key_travels(key) && (!*host || text_is(host, before));
    strv_each (value, &values)
        good = good && git_setting_travels(key, value, &carry->host, &carry->reach);
    if (good && (!text_ends(key, ".url") || may_change_url(carry, key, host, after)))
        set_on_host(carry, key, &values);
    else
        strv_add(&carry->dropped, key);
}

static void carry_changes(struct carry *carry)
{
    autostrv struct strv keys = {0};
    git_config_changes(&carry->before, &carry->after, &keys);
    if (keys.count > CHANGES_MAX) {
        strv_extend(&carry->dropped, &keys);
        return;
    }
    /* Remotes first, as the other keys refer to them. */
    strv_each (key, &keys)
        if (text_ends(key, ".url"))
            carry_key(carry, key);
    strv_each (key, &keys)
        if (!text_ends(key, ".url"))
            carry_key(carry, key);
}

/* In place: a rename would take the cover from the file in every running box. Room for a longer
 * text is made first, with empty lines, so that a full disk loses nothing. */
static int write_in_place(int dir, const struct buf *text)
{
    autoclose int fd = file_open(dir, "config", O_WRONLY, 0);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    size_t old = (size_t)info.st_size, len = old > text->len ? old : text->len;
    autofree char *padded = memset(xalloc(len + 1), '\n', len);
    if (lseek(fd, 0, SEEK_END) < 0 || io_write_all(fd, padded, len - old) < 0)
        return -1;
    memcpy(padded, buf_text(text), text->len);
    if (lseek(fd, 0, SEEK_SET) < 0 || io_write_all(fd, padded, len) < 0)
        return -1;
    return ftruncate(fd, (off_t)text->len);
}

static int take_lock(int dir, const char *name)
{
    return file_open(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0644);
}

/* Marked and held from the moment that it has its name, so that a stale one can be told. */
static int take_host_lock(int dir, int patience_ms)
{
    for (int64_t deadline = io_clock_ms() + patience_ms;; usleep(LOCK_RETRY_US)) {
        int lock = file_create_whole(dir, HOST_LOCK, LOCK_MARK);
        if (lock < 0 && errno != EEXIST)
            lock = take_lock(dir, HOST_LOCK);
        if (lock >= 0 || errno != EEXIST || io_clock_ms() >= deadline)
            return lock;
    }
}

/* One that a killed box has left would keep the host's git from changing any setting. */
static void clear_stale_lock(int dir)
{
    autoclose int lock = file_open(dir, HOST_LOCK, O_RDONLY, 0);
    char text[sizeof(LOCK_MARK)] = "";
    struct stat info;
    if (lock >= 0 && pread(lock, text, sizeof(text) - 1, 0) > 0 && text_is(text, LOCK_MARK) &&
        flock(lock, LOCK_EX | LOCK_NB) == 0 && fstat(lock, &info) == 0 && info.st_nlink)
        unlinkat(dir, HOST_LOCK, 0);
}

/* With the host's lock held. */
static int update_host(struct carry *carry, int dir)
{
    if (git_config_read(dir, "config", &carry->text) < 0)
        return -1;
    bool was_seen = text_is(buf_text(&carry->text), json_string(carry->orders, "host", ""));
    autofree char *old = xstrdup(buf_text(&carry->text));
    errno = EINVAL;
    if (!git_config_parse(old, &carry->host))
        return -1;
    carry_changes(carry);
    errno = EFBIG;
    if (!text_is(old, buf_text(&carry->text)) &&
        (carry->text.len > GIT_CONFIG_MAX || write_in_place(dir, &carry->text) < 0))
        return -1;
    if (was_seen)
        json_set_string(carry->orders, "host", buf_text(&carry->text));
    strv_each (line, &carry->news)
        git_guard_tell(carry->guard, "%s", line);
    autofree char *names = name_keys(&carry->dropped);
    if (carry->dropped.count)
        git_guard_tell(carry->guard,
                       "git: not carried back to %s: %s; `git config` on the host sets what you "
                       "want to keep",
                       carry->file, names);
    return 0;
}

static void carry_out(struct carry *carry, int dir, bool last)
{
    struct git_guard *guard = carry->guard;
    const char *before = json_string(carry->orders, "copy", "");
    autobuf struct buf after = {0};
    if (guard->copies < 0 ||
        git_config_read(guard->copies, json_string(carry->orders, "name", ""), &after) < 0 ||
        text_is(before, buf_text(&after)))
        return;
    git_config_parse(before, &carry->before);
    /* An empty one is being written, or was wiped: neither means that every remote is to go. */
    if (!git_config_parse(buf_text(&after), &carry->after) || !carry->after.count) {
        if (last)
            git_guard_tell(guard, "git: the box's copy of %s is damaged, and is not carried back",
                           carry->file);
        return;
    }
    autoclose int lock = take_host_lock(dir, last ? LOCK_PATIENCE_MS : 0);
    if (lock < 0 && errno == EEXIST && !last)
        guard->busy = true;
    else if (lock >= 0 && update_host(carry, dir) == 0)
        json_set_string(carry->orders, "copy", buf_text(&after));
    else
        git_guard_tell(guard, "git: cannot carry the box's settings back to %s%s: %s", carry->file,
                       lock < 0 ? ".lock" : "", strerror(errno));
    if (lock >= 0)
        unlinkat(dir, HOST_LOCK, 0);
}

/* Applies the host's changes to the box's copy, and to what is remembered of that. */
static bool update_copy(struct carry *carry, const struct git_config *host, const struct strv *keys)
{
    int dir = carry->guard->copies;
    const char *name = json_string(carry->orders, "name", "");
    autofree char *lock_name = xformat("%s.lock", name);
    autoclose int lock = take_lock(dir, lock_name);
    autobuf struct buf copy = {0}, remembered = {0};
    if (lock < 0)
        return errno != EEXIST;
    bool good = keys->count <= CHANGES_MAX && git_config_read(dir, name, &copy) == 0;
    buf_add_text(&remembered, json_string(carry->orders, "copy", ""));
    for (size_t i = 0; good && i < keys->count; i++) {
        autostrv struct strv values = {0};
        git_config_values(host, keys->items[i], &values);
        git_config_set(&copy, keys->items[i], &values);
        git_config_set(&remembered, keys->items[i], &values);
    }
    if (good && io_write_all(lock, buf_text(&copy), copy.len) == 0 &&
        renameat(dir, lock_name, dir, name) == 0)
        json_set_string(carry->orders, "copy", buf_text(&remembered));
    else
        unlinkat(dir, lock_name, 0);
    return true;
}

/* Git on the host replaces the file, which takes the cover off it. Until that is back, nothing
 * tells the box's changes from the user's. */
static void carry_in(struct carry *carry, int dir, bool last)
{
    struct git_guard *guard = carry->guard;
    autobuf struct buf text = {0};
    autogitconfig struct git_config seen = {0}, now = {0};
    autostrv struct strv keys = {0}, risky = {0};
    if (!last && !git_cover_restore(guard, carry->orders))
        git_guard_tell(guard,
                       "git: %s was replaced on the host, and the box can now write to it; `box "
                       "stop` and a new start protect it again",
                       carry->file);
    bool readable = git_config_read(dir, "config", &text) == 0;
    if (!readable && errno == ENOENT)
        return;
    if (readable && text_is(buf_text(&text), json_string(carry->orders, "host", "")))
        return;
    git_config_parse(json_string(carry->orders, "host", ""), &seen);
    if (!readable || !git_config_parse(buf_text(&text), &now)) {
        git_guard_tell(guard, "git: %s changed while the box ran, and cannot be read; check it",
                       carry->file);
        return;
    }
    git_config_changes(&seen, &now, &keys);
    git_risky_changes(&seen, &now, &carry->reach, &risky);
    autofree char *names = name_keys(&risky);
    if (risky.count)
        git_guard_tell(guard,
                       "git: %s was replaced while the box ran, which let the box write to it; "
                       "unless it was you who set %s, undo that before you run git",
                       carry->file, names);
    if (last || update_copy(carry, &now, &keys))
        json_set_string(carry->orders, "host", buf_text(&text));
    else
        guard->busy = true;
}

void git_carry(struct git_guard *guard, cJSON *copy, bool last)
{
    const char *folder = json_string(copy, "dir", "");
    autofree char *file = path_join(folder, "config");
    autoclose int dir = file_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
    CLEANUP(carry_free)
    struct carry carry = {
        guard, copy, file,
        .reach = {json_string(copy, "base", folder), &guard->hostile, &guard->guarded}};
    if (dir < 0)
        return;
    clear_stale_lock(dir);
    carry_in(&carry, dir, last);
    carry_out(&carry, dir, last);
}
