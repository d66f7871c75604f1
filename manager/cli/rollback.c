/* The stages of a restore that every command shares: plan, save, take. */
#include "cli/undo.h"

#include "project/git/guard.h"
#include "project/snapshot/prune.h"
#include "registry/project.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    FILE_MAX_LEAST = 64 << 10,
    REMARKS_SHOWN = 20
};

void rollback_places(const char *project, const struct scope *scope, struct strv *paths)
{
    strv_add(paths, project);
    strv_each (root, &scope->roots)
        if (*root == '/')
            strv_add(paths, root);
}

static bool is_full(const struct error *err)
{
    return err->code == ENOSPC || err->code == EDQUOT;
}

/* The budget does not apply, or a box could prevent its undoing by filling the project. Only a
 * file that the store has no room for is left out, and so stays. */
static uint64_t largest_to_save(const struct cli *cli)
{
    struct statvfs disk;
    if (statvfs(cli->op.places.data, &disk) < 0 || !disk.f_blocks)
        return 0;
    uint64_t half = (uint64_t)disk.f_bavail * disk.f_frsize / 2;
    return half > FILE_MAX_LEAST ? half : FILE_MAX_LEAST;
}

int rollback_reopen(struct cli *cli, struct workspace *workspace, enum store_access access)
{
    store_release(&workspace->store);
    workspace->store =
        store_open(&cli->op.places, workspace->project,
                   workspace->record.path ? &workspace->record : NULL, access, &cli->err);
    return workspace->store ? 0 : -1;
}

static int scan(struct cli *cli, struct rollback *rollback, bool stores)
{
    struct workspace *workspace = rollback->workspace;
    struct scan_request request = {workspace->project, &rollback->target->scope,
                                   .is_live = workspace->is_live, .may_unlock = !workspace->is_live,
                                   .file_max = largest_to_save(cli)};
    for (;; request.file_max /= 8) {
        request.store = stores ? workspace->store : NULL;
        request.progress = progress_begin();
        int result = snapshot_scan(workspace->store, &request, &rollback->found, &cli->err);
        progress_end();
        if (result == 0 || !is_full(&cli->err) || request.file_max <= FILE_MAX_LEAST)
            return result;
        /* That gives back the room which this try has taken. */
        if (rollback_reopen(cli, workspace, STORE_WRITE) < 0)
            return -1;
    }
}

static int fail_to_save(struct cli *cli)
{
    error_prefix(&cli->err, "nothing was restored, since the present state cannot be saved");
    if (!is_full(&cli->err))
        return -1;
    return fail(&cli->err,
                "nothing was restored, since the disk of %s is too full to save the present state; "
                "make room: `box diff` lists new files, and `box snapshot clean --older-than 7d` "
                "frees old snapshots",
                cli->op.places.data);
}

int rollback_plan(struct cli *cli, struct rollback *rollback, bool to_take)
{
    struct workspace *workspace = rollback->workspace;
    struct restore *restore = &rollback->restore;
    autostrv struct strv notices = {0};
    /* Later, the check of a killed box would take what is restored for that box's work. */
    if (to_take)
        git_guard_recover(cli->op.places.data, &notices);
    say_all(&notices);
    if (snapshot_load(workspace->store, rollback->target, &rollback->wanted, &cli->err) < 0)
        return -1;
    if (scan(cli, rollback, to_take) < 0)
        return to_take ? fail_to_save(cli) : -1;
    *restore = (struct restore){workspace->project, &rollback->target->scope, &rollback->wanted,
                                &rollback->found, .only = rollback->only};
    restore_plan(restore);
    if (!to_take)
        return 0;
    restore->progress = progress_begin();
    int result = restore_verify(restore, workspace->store, &cli->err);
    progress_end();
    return result < 0 ? fail_to_save(cli) : 0;
}

size_t rollback_count(const struct rollback *rollback)
{
    const struct changes *steps = &rollback->restore.steps;
    size_t count = 0;
    for (size_t i = 0; i < steps->count; i++)
        count += steps->items[i].traits != CHANGE_MTIME;
    return count;
}

int rollback_save(struct cli *cli, struct rollback *rollback)
{
    autosnapshot struct snapshot saved = {0};
    if (snapshot_save(rollback->workspace->store, SNAPSHOT_RESTORE, NULL, &rollback->target->scope,
                      &rollback->found, &saved, &cli->err) < 0)
        return fail_to_save(cli);
    rollback->saved_as = saved.id;
    return 0;
}

/* No snapshot holds .box, so a project that has lost it is tied to its box anew. */
static void mark_project(struct cli *cli, const struct record *record)
{
    autorecord struct record claimed = {0};
    autofree char *notice = NULL;
    struct error err;
    struct stat info;
    if (!record->path || project_is_present(record) || lstat(record->path, &info) < 0)
        return;
    if (project_claim(&cli->op.places, record->path, CLAIM_CREATE, &claimed, &notice, &err) < 0)
        say("%s", err.text);
    utimensat(AT_FDCWD, record->path, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, info.st_mtim},
              AT_SYMLINK_NOFOLLOW);
}

static void say_remarks(const struct remarks *remarks)
{
    for (size_t i = 0; i < remarks->lines.count && i < REMARKS_SHOWN; i++)
        say("%s", remarks->lines.items[i]);
    if (remarks->count > REMARKS_SHOWN)
        say("and %" PRIu64 " more", remarks->count - REMARKS_SHOWN);
}

int rollback_take(struct cli *cli, struct rollback *rollback)
{
    struct restore *restore = &rollback->restore;
    restore->progress = progress_begin();
    int result = restore_apply(restore, rollback->workspace->store, &cli->err);
    progress_end();
    if (result == 0)
        mark_project(cli, &rollback->workspace->record);
    say_remarks(&restore->notices);
    say_remarks(&restore->failures);
    if (result < 0)
        return fail_hint(&cli->err, "nothing is lost: %srun it again to finish",
                         is_full(&cli->err) ? "make room, and " : "");
    if (!restore->failures.count)
        return 0;
    return fail(&cli->err, "%" PRIu64 " path%s could not be restored; all else was",
                restore->failures.count, restore->failures.count == 1 ? "" : "s");
}

void rollback_prune(const struct rollback *rollback)
{
    snapshot_prune(rollback->workspace->store, progress_begin());
    progress_end();
}

void rollback_free(struct rollback *rollback)
{
    restore_free(&rollback->restore);
    catalog_free(&rollback->wanted);
    catalog_free(&rollback->found);
}
