/* First every new file is written under a passing name, so that a full disk shows while nothing has
 * changed. Then come only renames, which are taken back if one fails. */
#include "project/fs/batch.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "project/fs/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct journal {
    struct strv places, aside; /* in pairs: where the old file has gone, or "" if there was none */
    struct strv made;
};

static bool is_in_place(const struct batch_file *file)
{
    return S_ISREG(file->first.mode) && S_ISREG(file->now.mode) &&
           fs_draft_must_overwrite(file->place);
}

/* The closest folder above that exists and is reached by no link, which may be about to go. */
static char *real_folder(const char *place)
{
    for (char *folder = path_parent(place);;) {
        autoclose int fd = file_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
        if (fd >= 0 || text_is(folder, "/"))
            return folder;
        autofree char *below = folder;
        folder = path_parent(below);
    }
}

static bool is_deleted(const struct batch *batch, const char *place)
{
    for (size_t i = 0; i < batch->count; i++)
        if (text_is(batch->files[i]->place, place))
            return batch->files[i]->first.mode && !batch->files[i]->now.mode;
    return false;
}

/* Whether a folder holds only files that go, so that a file can take its name. */
static bool is_emptied(const struct batch *batch, const char *folder)
{
    autostrv struct strv names = {0};
    autoclose int dir = dir_open(AT_FDCWD, folder);
    if (dir < 0 || fs_is_mount(folder) || dir_list(dir, batch->count, &names) < 0)
        return false;
    fd_close(&dir);
    strv_each (name, &names) {
        autofree char *place = path_join(folder, name);
        if (!is_deleted(batch, place) && !is_emptied(batch, place))
            return false;
    }
    return names.count > 0;
}

static int check(const struct batch *batch, const struct batch_file *file)
{
    autofree char *folder = real_folder(file->place);
    if (S_ISDIR(file->found.st_mode) && !is_emptied(batch, file->place)) {
        errno = EISDIR;
        return -1;
    }
    if (S_ISREG(file->first.mode) && file->now.mode && file->now.contents != file->first.contents &&
        access(file->place, W_OK) < 0)
        return -1;
    if (is_in_place(file))
        return access(file->place, W_OK);
    if (file->first.mode && fs_is_mount(file->place)) {
        errno = EBUSY;
        return -1;
    }
    return access(folder, W_OK | X_OK);
}

int batch_check(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch_changes(batch->files[i]) && check(batch, batch->files[i]) < 0)
            return fail_errno(batch->err, "cannot change %s", batch->files[i]->place);
    return 0;
}

static int stage(struct batch_file *file)
{
    const struct buf *text = file->now.contents;
    if (!file->now.mode || is_in_place(file))
        return 0;
    autofree char *folder = real_folder(file->place), *beside = path_join(folder, "name");
    file->staged = fs_passing_name(beside, false);
    if (S_ISLNK(file->now.mode))
        return symlink(buf_text(text), file->staged);
    autoclose int fd = file_open(AT_FDCWD, file->staged, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 || io_write_all(fd, buf_text(text), text->len) < 0 ||
        (file->first.mode && fs_draft_keep_group(fd, file->found.st_gid) < 0) ||
        fchmod(fd, file->now.mode & 07777) < 0)
        return -1;
    return close(fd_take(&fd));
}

/* Another program may have written to the file since it was read. */
static int verify(struct batch_file *file)
{
    struct stat info;
    const struct stat *found = &file->found;
    if (!file->first.mode)
        return 0;
    if (lstat(file->place, &info) < 0)
        return -1;
    errno = EAGAIN;
    return info.st_ino == found->st_ino && info.st_size == found->st_size &&
                   info.st_mtim.tv_sec == found->st_mtim.tv_sec &&
                   info.st_mtim.tv_nsec == found->st_mtim.tv_nsec
               ? 0
               : -1;
}

static int overwrite(const char *place, struct batch_version version)
{
    autofsdraft struct fs_draft draft = FS_DRAFT_NONE;
    autostrv struct strv made = {0};
    if (fs_draft_open(&draft, place) < 0 ||
        io_write_all(draft.fd, buf_text(version.contents), version.contents->len) < 0)
        return -1;
    return fs_draft_commit(&draft, version.mode & 07777, &made);
}

/* With `stays`, a second name keeps the old file, and its own never leads nowhere. */
static int set_aside(struct journal *journal, const char *place, bool stays)
{
    autofree char *aside = fs_passing_name(place, true);
    if ((!stays || link(place, aside) < 0) && rename(place, aside) < 0)
        return -1;
    strv_add(&journal->places, place);
    strv_add(&journal->aside, aside);
    return 0;
}

static int put(struct journal *journal, struct batch_file *file)
{
    if (!file->staged) {
        file->is_overwritten = true;
        return overwrite(file->place, file->now);
    }
    if (file->found.st_mode && set_aside(journal, file->place, file->first.mode) < 0)
        return -1;
    if (fs_make_parents(file->place, &journal->made) < 0 ||
        fs_rename(file->staged, file->place, file->first.mode) < 0)
        return -1;
    if (!file->first.mode) {
        strv_add(&journal->places, file->place);
        strv_add(&journal->aside, "");
    }
    return 0;
}

static void take_back(const struct batch *batch, const struct journal *journal)
{
    /* What is new goes first, with its folders: one may have the name of an old file. */
    for (size_t i = journal->places.count; i-- > 0;)
        if (!*journal->aside.items[i])
            unlink(journal->places.items[i]);
    fs_unmake(&journal->made);
    for (size_t i = journal->places.count; i-- > 0;) {
        const char *aside = journal->aside.items[i], *place = journal->places.items[i];
        if (*aside && rename(aside, place) < 0)
            error_append(batch->err, "the old %s is now %s", place, aside);
        else if (*aside)
            unlink(aside); /* rename(2) leaves two names of one file as they are */
    }
    for (size_t i = 0; i < batch->count; i++) {
        const struct batch_file *file = batch->files[i];
        if (file->staged)
            unlink(file->staged);
        if (file->is_overwritten && overwrite(file->place, file->first) < 0)
            error_append(batch->err, "%s may not be as it was", file->place);
    }
}

/* As git does, it leaves no folder behind that it has emptied. */
static void clean_up(const struct journal *journal)
{
    autofree char *here = getcwd(NULL, 0);
    strv_each (aside, &journal->aside)
        if (*aside)
            tree_remove(AT_FDCWD, aside);
    strv_each (place, &journal->places) {
        autofree char *folder = path_parent(place);
        while (here && !path_within(here, folder) && rmdir(folder) == 0) {
            autofree char *gone = folder;
            folder = path_parent(gone);
        }
    }
}

enum step {
    STAGE,
    VERIFY,
    REMOVE,
    PUT,
    STEP_COUNT
};

static int take_step(enum step step, struct journal *journal, struct batch_file *file)
{
    if (step == STAGE)
        return stage(file);
    if (step == VERIFY)
        return verify(file);
    if (step == REMOVE)
        return file->now.mode ? 0 : set_aside(journal, file->place, false);
    return file->now.mode ? put(journal, file) : 0;
}

static void journal_free(struct journal *journal)
{
    strv_free(&journal->places);
    strv_free(&journal->aside);
    strv_free(&journal->made);
}

int batch_commit(struct batch *batch)
{
    CLEANUP(journal_free) struct journal journal = {0};
    fs_hold_signals();
    for (int step = 0; step < STEP_COUNT; step++) {
        for (size_t i = 0; i < batch->count; i++) {
            struct batch_file *file = batch->files[i];
            if (!batch_changes(file) || take_step(step, &journal, file) == 0)
                continue;
            if (step == VERIFY)
                (void)fs_fail(batch->err, EAGAIN, "%s has just changed; try again", file->place);
            else
                error_set_errno(batch->err, "cannot change %s", file->place);
            take_back(batch, &journal);
            return -1;
        }
    }
    clean_up(&journal);
    return 0;
}
