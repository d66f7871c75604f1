/* The order of the writes makes a sync safe against SIGKILL: the history, the shared file, the
 * box's file, and last the two baselines. If it ends early, the next sync repeats the rest. */
#include "sandbox/home/login_sync.h"

#include "base/files.h"
#include "base/io.h"
#include "base/lock.h"
#include "base/path.h"
#include "sandbox/home/login_file.h"
#include "sandbox/home/login_history.h"
#include "sandbox/home/login_merge.h"
#include "session/log/news.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MARKS_MAX = 65536
};

/* One login file in its four places. A file that is missing has an empty text. */
struct versions {
    const char *file;
    const cJSON *format;

    struct buf box;
    struct buf shared;
    struct buf seen;
    struct buf common;

    struct stat box_info; /* zeroes if the box's file is missing */
    bool box_is_leased;
    bool box_is_unreadable; /* it may exist, but no text has come from it */
};

static void versions_free(struct versions *versions)
{
    buf_free(&versions->box);
    buf_free(&versions->shared);
    buf_free(&versions->seen);
    buf_free(&versions->common);
}

static bool is_same_text(const struct buf *a, const struct buf *b)
{
    return a->len == b->len && memcmp(buf_text(a), buf_text(b), a->len) == 0;
}

static struct stat stat_or_zeroes(int dir, const char *name)
{
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return (struct stat){0};
    return info;
}

static bool is_later(const struct timespec *a, const struct timespec *b)
{
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec > b->tv_sec;
    return a->tv_nsec > b->tv_nsec;
}

static void read_box_file(const struct login_sync *sync, struct versions *versions)
{
    int dir = sync->copy->files_dir;
    if (fstatat(dir, versions->file, &versions->box_info, AT_SYMLINK_NOFOLLOW) < 0) {
        versions->box_is_unreadable = errno != ENOENT;
        return;
    }

    struct stat leased;
    if (sync->leased_fd >= 0 && fstat(sync->leased_fd, &leased) == 0)
        versions->box_is_leased = leased.st_ino == versions->box_info.st_ino;

    if (versions->box_is_leased) {
        lseek(sync->leased_fd, 0, SEEK_SET);
        io_read_all(sync->leased_fd, LOGIN_SIZE_MAX, &versions->box);
    } else {
        file_read(dir, versions->file, LOGIN_SIZE_MAX, &versions->box);
    }
    versions->box_is_unreadable = versions->box.len == 0;
}

static bool box_file_is_as_read(const struct login_sync *sync, const struct versions *versions)
{
    struct stat now = stat_or_zeroes(sync->copy->files_dir, versions->file);
    const struct stat *then = &versions->box_info;
    return now.st_ino == then->st_ino && now.st_size == then->st_size &&
           !is_later(&now.st_ctim, &then->st_ctim);
}

/* Writes a file, or removes it if the text is empty. */
static int store_text(int dir, const char *name, const struct buf *text)
{
    if (text->len == 0)
        return tree_remove(dir, name);
    return file_replace(dir, name, text->data, text->len, false);
}

/* An agent that waits for the lease has chosen its inode already, so that is the one to change. */
static int write_leased_file(int fd, const struct buf *text)
{
    const char *content = text->len > 0 ? text->data : "{}";
    if (lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    if (io_write_all(fd, content, strlen(content)) < 0)
        return -1;
    return ftruncate(fd, (off_t)strlen(content));
}

/* Replaces the box's file, unless the agent has written to it since it was read. That write causes
 * another sync. */
static int write_box_file(const struct login_sync *sync, struct versions *versions,
                          const cJSON *entries, struct error *err)
{
    const struct login_copy *copy = sync->copy;
    autobuf struct buf text = {0};
    login_file_print(versions->format, login_copy_owner(copy), entries, &text);
    if (!box_file_is_as_read(sync, versions))
        return 0;

    if (S_ISDIR(versions->box_info.st_mode))
        tree_remove(copy->files_dir, versions->file);

    int status;
    if (versions->box_is_leased)
        status = write_leased_file(sync->leased_fd, &text);
    else
        status = store_text(copy->files_dir, versions->file, &text);
    if (status < 0)
        return fail_errno(err, "cannot write the box's login %s", versions->file);

    buf_truncate(&versions->box, 0);
    buf_add_text(&versions->box, buf_text(&text));
    return 0;
}

static int write_baselines(const struct login_copy *copy, const struct versions *versions,
                           struct error *err)
{
    if (store_text(copy->seen_dir, versions->file, &versions->box) < 0)
        return fail_errno(err, "cannot write in the login folder %s", copy->path);
    if (store_text(copy->common_dir, versions->file, &versions->shared) < 0)
        return fail_errno(err, "cannot write in the login folder %s", copy->path);
    return 0;
}

static int write_results(const struct login_sync *sync, struct versions *versions,
                         const struct login_merge *merge, struct error *err)
{
    /* The announcement comes first, so that no change can go without one. */
    if (merge->shared_has_changed) {
        if (login_store_save(sync->store, err) < 0)
            return -1;
        if (login_store_write(sync->store, versions->file, versions->format, merge->shared,
                              &versions->shared, err) < 0)
            return -1;
    }

    if (merge->box_has_changed && write_box_file(sync, versions, merge->box, err) < 0)
        return -1;
    return write_baselines(sync->copy, versions, err);
}

/* Returns what the box had before it damaged its file. The damage is no logout. */
static cJSON *recover_box_entries(const struct login_sync *sync, const struct versions *versions,
                                  const cJSON *seen)
{
    bool was_left_empty = S_ISREG(versions->box_info.st_mode) && versions->box_info.st_size == 0;
    if (!was_left_empty)
        strv_add_owned(sync->notices,
                       xformat("the box's %s was damaged, and has been put back", versions->file));
    return seen ? cJSON_Duplicate(seen, true) : cJSON_CreateObject();
}

static int merge_file(const struct login_sync *sync, struct versions *versions, struct error *err)
{
    const cJSON *format = versions->format;
    const char *box_owner = login_copy_owner(sync->copy);

    buf_truncate(&versions->shared, 0);
    autojson cJSON *shared = login_store_read(sync->store, versions->file, format,
                                              &versions->shared, sync->notices, err);
    if (!shared)
        return -1;

    autojson cJSON *common =
        login_file_parse(format, login_store_owner(sync->store), &versions->common);
    autojson cJSON *seen = login_file_parse(format, box_owner, &versions->seen);
    autojson cJSON *box = login_file_parse(format, box_owner, &versions->box);

    bool is_damaged = !box || versions->box_is_unreadable;
    if (is_damaged && sync->box_is_running)
        return 0;
    if (is_damaged) {
        json_free(&box);
        box = recover_box_entries(sync, versions, seen);
    }

    struct stat shared_info = stat_or_zeroes(sync->store->dir, versions->file);
    struct login_merge merge = {
        .copy = sync->copy,
        .file = versions->file,
        .seen = seen,
        .common = common,
        .box_is_later = !is_later(&shared_info.st_mtim, &versions->box_info.st_mtim),
        .box = box,
        .shared = shared,
        .history = sync->store->history,
        .notices = sync->notices,
        .box_has_changed = is_damaged,
    };
    login_merge(&merge);
    return write_results(sync, versions, &merge, err);
}

static int sync_file(const struct login_sync *sync, const char *file, struct error *err)
{
    const struct login_copy *copy = sync->copy;
    CLEANUP(versions_free)
    struct versions versions = {.file = file, .format = login_copy_format(copy, file)};

    read_box_file(sync, &versions);
    file_read(copy->seen_dir, file, LOGIN_SIZE_MAX, &versions.seen);
    file_read(copy->common_dir, file, LOGIN_SIZE_MAX, &versions.common);
    int status = file_read(sync->store->dir, file, LOGIN_SIZE_MAX, &versions.shared);
    bool shared_is_readable = status == 0 || errno == ENOENT;

    /* Most syncs find nothing new, and need not parse or decrypt anything. */
    bool box_is_same = !versions.box_is_unreadable && is_same_text(&versions.box, &versions.seen);
    bool shared_is_same = shared_is_readable && is_same_text(&versions.shared, &versions.common);
    if (box_is_same && shared_is_same && !json_bool(copy->json, "has_new_rules"))
        return 0;

    return merge_file(sync, &versions, err);
}

static int sync_files(const struct login_sync *sync, struct error *err)
{
    const struct login_copy *copy = sync->copy;

    /* The box can change the mode of the folder that it mounts. */
    if (!sync->box_is_running)
        fchmod(copy->files_dir, 0700);

    login_adopt_saved_files(copy->link_dir, &copy->files, copy->files_dir);

    strv_each (file, &copy->files) {
        if (sync_file(sync, file, err) < 0)
            return -1;
    }
    return 0;
}

int login_sync(const struct login_sync *sync, struct error *err)
{
    if (sync_files(sync, err) < 0)
        return -1;

    struct login_copy *copy = sync->copy;
    cJSON *history = sync->store->history;
    int64_t heard = json_int(copy->json, "heard", LOGIN_HEARD_NOTHING);
    login_history_announce(history, copy->box.id, heard, sync->notices);
    if (login_store_save(sync->store, err) < 0)
        return -1;

    int64_t latest = login_history_latest(history);
    if (heard == latest && !json_bool(copy->json, "has_new_rules"))
        return 0;

    json_set_int(copy->json, "heard", latest);
    json_set(copy->json, "has_new_rules", NULL);
    return login_copy_save(copy, err);
}

int login_mark_box(const struct login_store *store, const char *box_id)
{
    autoclose int marks_dir = dir_ensure(store->sync_dir, LOGIN_STORE_BOXES);
    if (marks_dir < 0)
        return -1;

    /* It is opened for writing so that other boxes learn through inotify when it is closed. */
    autoclose int mark = file_open(marks_dir, box_id, O_RDWR | O_CREAT, 0600);
    if (mark < 0)
        return -1;
    if (lock_wait(mark, LOCK_EX, 0) < 0)
        return -1;
    return fd_take(&mark);
}

void login_unmark_box(const struct login_store *store, const char *box_id)
{
    autofree char *path = path_join(LOGIN_STORE_BOXES, box_id);
    unlinkat(store->sync_dir, path, 0);
}

/* Returns whether the box is done with. What it should be told waits for its next command. */
static bool collect_from_box(const struct places *places, struct login_store *store,
                             const char *box_id)
{
    struct error err;
    autologincopy struct login_copy copy = LOGIN_COPY_NONE;
    if (login_copy_open(places, box_id, store->agent, &copy, &err) < 0)
        return err.code == ENOENT;

    autostrv struct strv notices = {0};
    struct login_sync sync = {.store = store, .copy = &copy, .notices = &notices, .leased_fd = -1};
    int status = sync_files(&sync, &err);
    if (status == 0)
        news_add(places, box_id, &notices);
    return status == 0;
}

void login_collect_from_killed(const struct places *places, struct login_store *store)
{
    autoclose int marks_dir = dir_open(store->sync_dir, LOGIN_STORE_BOXES);
    if (marks_dir < 0)
        return;

    autostrv struct strv box_ids = {0};
    dir_list(marks_dir, MARKS_MAX, &box_ids);
    strv_each (box_id, &box_ids) {
        autoclose int mark = file_open(marks_dir, box_id, O_RDONLY, 0);
        if (mark < 0 || !record_id_is_valid(box_id))
            continue;

        bool is_killed = lock_wait(mark, LOCK_SH, 0) == 0;
        if (is_killed && collect_from_box(places, store, box_id))
            login_unmark_box(store, box_id);
    }
}
