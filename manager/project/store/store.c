/* Where a store is, and opening it. */
#include "project/store/store_parts.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STORE_VERSION = 1,
    HEAD_MAX = 64 << 10,
    ABANDONED_SECONDS = 30 * 24 * 3600,
};

const char *const store_folder_names[FOLDER_COUNT] = {"packs", "large", "records", "damaged",
                                                      "drafts"};

int store_fail_write(const struct store *store, struct error *err)
{
    error_set_errno(err, "cannot write to the snapshot store %s", store->path);
    if (err->code == ENOSPC || err->code == EDQUOT)
        error_append(err, "make room there, as with `box snapshot clean --older-than 7d`");
    else if (err->code == EROFS || err->code == EACCES)
        error_append(err, "make that folder writable");
    return -1;
}

int store_fail_read(const struct store *store, struct error *err)
{
    return fail_errno(err, "cannot read the snapshot store %s", store->path);
}

static int fail_missing(const struct store *store, struct error *err)
{
    error_set(err, "%s has no snapshot yet; `box snapshot create` takes one", store->project);
    err->code = ENOENT;
    return -1;
}

static char *boxless_path(const struct places *places, const char *project)
{
    struct digest digest = digest_of(project, strlen(project));
    return xformat("%s/snapshots/%.32s", places->data, digest_print(&digest).text);
}

int store_remove_boxless(const struct places *places, const char *project, struct error *err)
{
    autofree char *path = boxless_path(places, project);
    if (tree_remove(AT_FDCWD, path) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot delete %s", path);
    return 0;
}

static cJSON *read_head(int dir, struct error *err)
{
    autobuf struct buf text = {0};
    if (file_read(dir, "store.json", HEAD_MAX, &text) < 0) {
        error_set_errno(err, "cannot read it");
        return NULL;
    }
    return json_parse(buf_text(&text), text.len, err);
}

static bool is_abandoned(int dir)
{
    struct error unused;
    struct stat info;
    if (fstatat(dir, store_folder_names[FOLDER_RECORDS], &info, 0) < 0 ||
        info.st_mtime > time(NULL) - ABANDONED_SECONDS)
        return false;
    autojson cJSON *head = read_head(dir, &unused);
    const char *project = json_string(head, "project", NULL);
    return project && json_int(head, "version", 0) == STORE_VERSION && lstat(project, &info) < 0 &&
           errno == ENOENT;
}

/* No `box rm` ever ends the store of a folder that had no box and is gone. */
static void remove_abandoned(int parent)
{
    autostrv struct strv names = {0};
    dir_list(parent, STORE_NAMES_MAX, &names);
    strv_each (name, &names) {
        autoclose int dir = dir_open(parent, name);
        if (dir >= 0 && is_abandoned(dir))
            tree_remove(parent, name);
    }
}

static int make_boxless(const char *path)
{
    autofree char *above = path_parent(path);
    autoclose int parent = dir_ensure_trusted(above);
    if (parent < 0)
        return -1;
    remove_abandoned(parent);
    return dir_ensure(parent, path_name(path));
}

/* Open descriptors and locks survive the rename, so the store may be in use meanwhile. */
static int adopt_or_make(const char *boxless, const char *path)
{
    if (rename(boxless, path) < 0 && mkdir(path, 0700) < 0 && errno != EEXIST)
        return -1;
    return dir_open(AT_FDCWD, path);
}

static int open_dir(struct store *store, const struct places *places, const struct record *record)
{
    autofree char *boxless = boxless_path(places, store->project);
    store->path = record ? registry_path(places, record->id, "snapshots") : xstrdup(boxless);
    int dir = dir_open(AT_FDCWD, store->path);
    if (dir >= 0 || errno != ENOENT)
        return dir;
    if (store->is_writer)
        return record ? adopt_or_make(boxless, store->path) : make_boxless(boxless);
    free(store->path);
    store->path = TAKE(boxless);
    return dir_open(AT_FDCWD, store->path);
}

/* 1 if the store is of our version, 0 if it is yet to be set up, or -1. */
static int check_version(const struct store *store, struct error *err)
{
    autojson cJSON *head = read_head(store->dir, err);
    if (!head && err->code == ENOENT)
        return 0;
    int64_t version = json_int(head, "version", 0);
    if (version > STORE_VERSION)
        return fail(err,
                    "a newer box wrote the snapshot store %s (format %" PRId64 "); upgrade box",
                    store->path, version);
    if (version < 1)
        return fail(err, "%s/store.json is damaged; delete it, and run `box snapshot clean`",
                    store->path);
    return 1;
}

static int write_head(const struct store *store)
{
    autojson cJSON *head = cJSON_CreateObject();
    json_set_int(head, "version", STORE_VERSION);
    json_set_string(head, "project", store->project);
    autofree char *text = json_print(head, true);
    autoclose int readers = file_open(store->dir, "readers", O_RDWR | O_CREAT, 0600);
    if (readers < 0 || file_replace(store->dir, "store.json", text, strlen(text), true) < 0)
        return -1;
    autoclose int parent = dir_open(store->dir, "..");
    return parent < 0 || fsync(store->dir) < 0 ? -1 : fsync(parent);
}

static void clear_drafts(const struct store *store)
{
    autostrv struct strv names = {0};
    dir_list(store->folders[FOLDER_DRAFTS], STORE_NAMES_MAX, &names);
    strv_each (name, &names)
        unlinkat(store->folders[FOLDER_DRAFTS], name, 0);
}

static int enter_as_writer(struct store *store, struct error *err)
{
    store->lock = file_open(store->dir, "writer", O_RDWR | O_CREAT, 0600);
    if (store->lock < 0 || TEMP_FAILURE_RETRY(flock(store->lock, LOCK_EX)) < 0)
        return store_fail_write(store, err);
    int is_set_up = check_version(store, err);
    if (is_set_up < 0)
        return -1;
    for (int i = 0; i < FOLDER_COUNT; i++)
        if ((store->folders[i] = dir_ensure(store->dir, store_folder_names[i])) < 0)
            return store_fail_write(store, err);
    clear_drafts(store);
    store->is_new = !is_set_up;
    return is_set_up || write_head(store) == 0 ? 0 : store_fail_write(store, err);
}

static int enter_as_reader(struct store *store, struct error *err)
{
    int is_set_up = check_version(store, err);
    if (is_set_up <= 0)
        return is_set_up < 0 ? -1 : fail_missing(store, err);
    store->lock = file_open(store->dir, "readers", O_RDONLY | O_CREAT, 0600);
    if (store->lock < 0 || TEMP_FAILURE_RETRY(flock(store->lock, LOCK_SH)) < 0)
        return store_fail_read(store, err);
    /* A backup may have left out empty folders. */
    for (int i = 0; i < FOLDER_DRAFTS; i++)
        if ((store->folders[i] = dir_ensure(store->dir, store_folder_names[i])) < 0)
            return store_fail_read(store, err);
    return 0;
}

struct store *store_open(const struct places *places, const char *project,
                         const struct record *record, enum store_access access, struct error *err)
{
    autostore struct store *store = xalloc(sizeof(*store));
    store->project = xstrdup(project);
    store->is_writer = access == STORE_WRITE;
    store->lock = store->draft.fd = -1;
    for (int i = 0; i < FOLDER_COUNT; i++)
        store->folders[i] = -1;
    pthread_mutex_init(&store->mutex, NULL);
    store->dir = open_dir(store, places, record && *record->id ? record : NULL);
    int entered;
    if (store->is_writer)
        entered = store->dir < 0 ? store_fail_write(store, err) : enter_as_writer(store, err);
    else if (store->dir >= 0)
        entered = enter_as_reader(store, err);
    else
        entered = errno == ENOENT ? fail_missing(store, err) : store_fail_read(store, err);
    return entered < 0 ? NULL : TAKE(store);
}

/* A store marks its folder as a project, which a command that came to nothing must not do. The
 * rest stays, since another writer may be waiting on the lock. */
static void unmake_if_empty(const struct store *store)
{
    autostrv struct strv names = {0};
    if (dir_list(store->folders[FOLDER_RECORDS], 0, &names) == 0)
        unlinkat(store->dir, "store.json", 0);
}

void store_release(struct store **pointer)
{
    autofree struct store *store = TAKE(*pointer);
    if (!store)
        return;
    if (store->has_drafts)
        clear_drafts(store);
    if (store->is_new)
        unmake_if_empty(store);
    items_forget(store);
    for (int i = 0; i < FOLDER_COUNT; i++)
        fd_close(&store->folders[i]);
    fd_close(&store->lock);
    fd_close(&store->dir);
    pthread_mutex_destroy(&store->mutex);
    free(store->project);
    free(store->path);
}

const char *store_project(const struct store *store)
{
    return store->project;
}

int store_exclude_readers(struct store *store, int wait_ms, struct error *err)
{
    autoclose int lock = file_open(store->dir, "readers", O_RDWR | O_CREAT, 0600);
    if (lock < 0)
        return store_fail_write(store, err);
    for (int64_t deadline = io_clock_ms() + wait_ms; flock(lock, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EAGAIN)
            return store_fail_write(store, err);
        if (io_clock_ms() >= deadline) {
            error_set(err, "another box command is using this project's snapshots; "
                           "try again when it has ended");
            err->code = EAGAIN;
            return -1;
        }
        usleep(20000);
    }
    return fd_take(&lock);
}
