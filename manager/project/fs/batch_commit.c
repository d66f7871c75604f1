/* Every new version is first written under a temporary name, so that a full disk shows while
 * nothing has changed yet. After that come only renames, which are rolled back if one fails. */
#include "project/fs/batch_commit.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "project/fs/call.h"
#include "project/fs/draft.h"
#include "project/fs/paths.h"
#include "project/fs/temp_names.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* What a commit has done so far, in order. */
struct undo_log {
    /* Parallel lists: each changed path, and the backup of what was there, or "" if nothing was. */
    struct strv paths;
    struct strv backups;

    struct strv created_directories;
};

static void undo_log_add(struct undo_log *log, const char *path, const char *backup)
{
    strv_add(&log->paths, path);
    strv_add(&log->backups, backup);
}

static void undo_log_free(struct undo_log *log)
{
    strv_free(&log->paths);
    strv_free(&log->backups);
    strv_free(&log->created_directories);
}

static bool must_overwrite(const struct batch_file *file)
{
    if (!S_ISREG(file->original.mode) || !S_ISREG(file->current.mode))
        return false;
    return fs_draft_must_overwrite(file->path);
}

/* Returns the closest directory above `path` that exists and is not reached through a link. The
 * batch may be about to remove such a link. */
static char *stable_ancestor(const char *path)
{
    char *directory = path_parent(path);

    for (;;) {
        autoclose int fd = file_open(AT_FDCWD, directory, O_PATH | O_DIRECTORY, 0);
        if (fd >= 0 || text_is(directory, "/"))
            return directory;

        autofree char *child = directory;
        directory = path_parent(child);
    }
}

static int stop_at_surviving_file(struct tree_entry *entry, void *context)
{
    const struct batch_file *file = batch_lookup(context, entry->path);
    if (file && batch_version_exists(file->original) && !batch_version_exists(file->current))
        return TREE_SKIP;

    if (!S_ISDIR(entry->info.st_mode) || fs_is_mount_point(entry->path))
        return TREE_STOP;
    return TREE_CONTINUE;
}

/* A patch cannot remove a directory that is empty already. */
static int stop_at_empty_directory(struct tree_entry *directory, void *context)
{
    (void)context;
    return directory->count == 0 ? TREE_STOP : TREE_CONTINUE;
}

/* Whether the batch deletes every file in a directory, so that a file can take its name. */
static bool is_emptied(struct batch *batch, const char *directory)
{
    const struct tree_visitor visitor = {
        .visit = stop_at_surviving_file,
        .enter = stop_at_empty_directory,
        .max_depth = PATH_MAX,
        .max_entries = batch->count,
        .by_path = true,
    };
    return tree_walk(AT_FDCWD, directory, &visitor, batch) == 0;
}

/* Fails with errno. */
static int check_file(struct batch *batch, const struct batch_file *file)
{
    if (S_ISDIR(file->on_disk.st_mode) && !is_emptied(batch, file->path)) {
        errno = EISDIR;
        return -1;
    }

    if (must_overwrite(file))
        return access(file->path, W_OK);

    /* A rename could replace a read-only file, but an edit should respect its mode. */
    bool is_edited = S_ISREG(file->original.mode) && batch_version_exists(file->current) &&
                     file->current.contents != file->original.contents;
    if (is_edited && access(file->path, W_OK) < 0)
        return -1;

    if (batch_version_exists(file->original) && fs_is_mount_point(file->path)) {
        errno = EBUSY;
        return -1;
    }

    autofree char *directory = stable_ancestor(file->path);
    return access(directory, W_OK | X_OK);
}

int batch_check(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct batch_file *file = batch->files[i];
        if (batch_file_is_changed(file) && check_file(batch, file) < 0)
            return fail_errno(batch->err, "cannot change %s", file->path);
    }
    return 0;
}

static int write_staged_file(const struct batch_file *file)
{
    const struct buf *contents = file->current.contents;

    autoclose int fd = file_open(AT_FDCWD, file->staged_path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return -1;
    if (io_write_all(fd, buf_text(contents), contents->len) < 0)
        return -1;

    if (batch_version_exists(file->original) && fs_keep_group(fd, file->on_disk.st_gid) < 0)
        return -1;
    if (file_set_safe_mode(fd, file->current.mode) < 0)
        return -1;

    /* A network file system may report a full disk only on close. */
    return close(fd_take(&fd));
}

/* Step 1: write the new version under a temporary name. */
static int stage_file(struct batch_file *file, struct undo_log *log)
{
    (void)log;

    if (!batch_version_exists(file->current) || must_overwrite(file))
        return 0;

    /* The file's own directory may not exist yet, so stage it as a sibling of any other name. */
    autofree char *directory = stable_ancestor(file->path);
    autofree char *sibling = path_join(directory, "name");
    file->staged_path = fs_temp_name_for_new(sibling);

    if (S_ISLNK(file->current.mode))
        return symlink(buf_text(file->current.contents), file->staged_path);
    return write_staged_file(file);
}

/* Step 2: make sure that no other program has written to the file since it was read. */
static int verify_file(struct batch_file *file, struct undo_log *log)
{
    (void)log;

    if (!batch_version_exists(file->original))
        return 0;

    struct stat now;
    if (lstat(file->path, &now) < 0)
        return -1;

    const struct stat *then = &file->on_disk;
    if (now.st_ino != then->st_ino || now.st_size != then->st_size)
        return -1;
    if (now.st_mtim.tv_sec != then->st_mtim.tv_sec || now.st_mtim.tv_nsec != then->st_mtim.tv_nsec)
        return -1;
    return 0;
}

/* Gives whatever is at `path` a backup name. With `keep_name` the backup is a hard link if the file
 * system allows, so that `path` is never missing while the file is being replaced. */
static int make_backup(const char *path, bool keep_name, struct undo_log *log)
{
    autofree char *backup = fs_temp_name_for_backup(path);

    int status = -1;
    if (keep_name)
        status = link(path, backup);
    if (status < 0)
        status = rename(path, backup);
    if (status < 0)
        return -1;

    undo_log_add(log, path, backup);
    return 0;
}

/* Step 3: move a deleted file away, which frees its name for a new directory. */
static int remove_file(struct batch_file *file, struct undo_log *log)
{
    if (batch_version_exists(file->current))
        return 0;
    return make_backup(file->path, false, log);
}

static int overwrite_in_place(const char *path, struct batch_version version)
{
    autofsdraft struct fs_draft draft = {.fd = -1};
    if (fs_draft_open(&draft, path) < 0)
        return -1;
    if (io_write_all(draft.fd, buf_text(version.contents), version.contents->len) < 0)
        return -1;

    autostrv struct strv created = {0};
    return fs_draft_commit(&draft, version.mode & ALLPERMS, &created);
}

/* Step 4: put the new version in place. */
static int install_file(struct batch_file *file, struct undo_log *log)
{
    if (!batch_version_exists(file->current))
        return 0;

    if (!file->staged_path) {
        file->was_overwritten = true;
        return overwrite_in_place(file->path, file->current);
    }

    /* What is there is the old version, or a directory that step 3 has emptied. */
    bool replaces_file = batch_version_exists(file->original);
    bool is_occupied = file->on_disk.st_mode != 0;
    if (is_occupied && make_backup(file->path, replaces_file, log) < 0)
        return -1;

    if (fs_create_parents(file->path, &log->created_directories) < 0)
        return -1;
    if (fs_rename(file->staged_path, file->path, replaces_file) < 0)
        return -1;

    if (!replaces_file)
        undo_log_add(log, file->path, "");
    return 0;
}

static void restore_backup(const char *backup, const char *path, struct error *err)
{
    if (rename(backup, path) < 0) {
        error_append(err, "the old %s is now %s", path, backup);
        return;
    }

    /* If both names were links to one file, rename(2) has left them as they were. */
    unlink(backup);
}

/* Adds to the batch's error whatever it cannot restore. */
static void roll_back(const struct batch *batch, const struct undo_log *log)
{
    char *const *paths = log->paths.items;
    char *const *backups = log->backups.items;

    /* New files and directories go first, since one of them may have the name of an old file. */
    for (size_t i = log->paths.count; i > 0; i--) {
        if (text_is(backups[i - 1], ""))
            unlink(paths[i - 1]);
    }
    fs_remove_created(&log->created_directories);

    for (size_t i = log->paths.count; i > 0; i--) {
        if (!text_is(backups[i - 1], ""))
            restore_backup(backups[i - 1], paths[i - 1], batch->err);
    }

    for (size_t i = 0; i < batch->count; i++) {
        const struct batch_file *file = batch->files[i];
        if (file->staged_path)
            unlink(file->staged_path);
        if (file->was_overwritten && overwrite_in_place(file->path, file->original) < 0)
            error_append(batch->err, "%s may not be as it was", file->path);
    }
}

/* Removes the empty directories above `path`, but not `cwd` or any above that. */
static void remove_empty_parents(const char *path, const char *cwd)
{
    autofree char *directory = path_parent(path);

    while (!path_within(cwd, directory)) {
        if (rmdir(directory) < 0)
            return;

        autofree char *removed = directory;
        directory = path_parent(removed);
    }
}

/* Removes the backups and, as git does, the directories that the batch has emptied. */
static void clean_up(const struct undo_log *log)
{
    autofree char *cwd = getcwd(NULL, 0);

    strv_each (backup, &log->backups) {
        if (!text_is(backup, ""))
            tree_remove(AT_FDCWD, backup);
    }

    if (!cwd)
        return;
    strv_each (path, &log->paths)
        remove_empty_parents(path, cwd);
}

typedef int commit_step(struct batch_file *file, struct undo_log *log);

/* Runs one step for every changed file. */
static int run_step(struct batch *batch, commit_step *step, struct undo_log *log)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct batch_file *file = batch->files[i];
        if (!batch_file_is_changed(file))
            continue;
        if (step(file, log) == 0)
            continue;

        if (step == verify_file)
            return fs_fail(batch->err, EAGAIN, "%s has just changed; try again", file->path);
        return fail_errno(batch->err, "cannot change %s", file->path);
    }
    return 0;
}

int batch_commit(struct batch *batch)
{
    static commit_step *const steps[] = {stage_file, verify_file, remove_file, install_file};
    CLEANUP(undo_log_free) struct undo_log log = {0};

    fs_block_signals();

    for (size_t i = 0; i < COUNT(steps); i++) {
        if (run_step(batch, steps[i], &log) < 0) {
            roll_back(batch, &log);
            return -1;
        }
    }

    clean_up(&log);
    return 0;
}
