#include "project/manifest/draft.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "programs/unpack/paths.h"
#include "registry/project.h"
#include "registry/run_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the draft's folder: publishing moves each name in here to the site. */
#define STAGE "stage"

/* The janitor is told each such name, with a NUL, before it is moved; and then these. */
#define NEWS_PUBLISHED "/published"
#define NEWS_CONFIRMED "/confirmed"

enum {
    SWEEP_TRIES = 100,
    SWEEP_PAUSE_US = 50000
};

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
static struct draft *current;

static bool find_record(const struct places *places, const char *path, struct record *record)
{
    return registry_find_above(places, path, record) && text_is(record->path, path);
}

static int check_empty(const char *path, struct error *err)
{
    autoclose int folder = dir_open(AT_FDCWD, path);
    autostrv struct strv names = {0};
    if (folder < 0 && errno == ENOENT)
        return 0;
    bool is_listed = folder >= 0 && dir_list(folder, 1, &names) == 0;
    if (!is_listed && errno != EFBIG)
        return fail_errno(err, "cannot build a workspace at %s", path);
    if (is_listed && (!names.count || strv_has(&names, DRAFT_PREFIX)))
        return 0;
    return fail(err, "%s is not empty, and is left as it is; name a new folder", path);
}

int draft_check(const struct places *places, const char *path, struct error *err)
{
    const char *refusal =
        paths_is_reserved(path) ? "has a name of box's own in it" : places_refusal(places, path);
    autorecord struct record record = {0};
    struct run_holder holder;
    if (refusal)
        return fail(err, "%s %s, so it cannot be a project; name a new folder", path, refusal);
    if (check_empty(path, err) < 0)
        return -1;
    if (find_record(places, path, &record) && run_lock_is_held(places, record.id, &holder))
        return fail(err, "a box still runs at %s; `box stop %s` first", path, record.id);
    return 0;
}

static int rename_new(int from, int to, const char *name)
{
    struct stat info;
    if (renameat2(from, name, to, name, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL)
        return -1;
    /* NFS lacks the flag. */
    errno = EEXIST;
    return fstatat(to, name, &info, AT_SYMLINK_NOFOLLOW) == 0 ? -1 : renameat(from, name, to, name);
}

/* Replaces nothing. A folder must be writable to move. */
static int move(int from, int to, const char *name)
{
    struct stat info;
    if (rename_new(from, to, name) == 0)
        return 0;
    if (errno != EACCES || fstatat(from, name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISDIR(info.st_mode) || fchmodat(from, name, 0700, AT_SYMLINK_NOFOLLOW) < 0 ||
        rename_new(from, to, name) < 0)
        return -1;
    return fchmodat(to, name, info.st_mode & 07777, AT_SYMLINK_NOFOLLOW);
}

static void remove_box(const struct draft *draft)
{
    autorecord struct record record = {0};
    autoclose int project = dir_open(AT_FDCWD, draft->path);
    struct error unused;
    if (!draft->had_record && find_record(draft->places, draft->path, &record))
        project_remove(draft->places, &record, &unused);
    if (project >= 0)
        tree_remove(project, ".box");
}

/* The processes of a box that has just lost its owner may write a moment longer. */
static void sweep(const struct draft *draft, int site)
{
    for (int i = 0; i < SWEEP_TRIES && tree_remove(site, path_name(draft->own)) < 0; i++)
        usleep(SWEEP_PAUSE_US);
}

static void remove_new_parents(const struct draft *draft)
{
    autofree char *folder = xstrdup(draft->site);
    while (strlen(folder) > strlen(draft->found) && rmdir(folder) == 0)
        *strrchr(folder, '/') = '\0';
}

static void tidy_up(const struct draft *draft, int news)
{
    autobuf struct buf bytes = {0};
    autostrv struct strv told = {0};
    io_read_all(news, SIZE_MAX / 2, &bytes);
    for (size_t at = 0; at < bytes.len; at += strlen(bytes.data + at) + 1)
        strv_add(&told, bytes.data + at);
    autoclose int site = dir_open(AT_FDCWD, draft->site), stage = dir_open(draft->lock, STAGE);
    bool is_confirmed = strv_has(&told, NEWS_CONFIRMED);
    if (!is_confirmed && strv_has(&told, NEWS_PUBLISHED))
        remove_box(draft);
    /* A name that was never moved is still on the stage, and so stays where it is at the site. */
    strv_each (name, &told)
        if (!is_confirmed && name[0] != '/')
            move(site, stage, name);
    sweep(draft, site);
    if (!is_confirmed)
        remove_new_parents(draft);
}

/* False if it was killed. Safe in a signal handler. */
static bool dismiss_janitor(struct draft *draft)
{
    if (draft->news >= 0)
        close(draft->news);
    draft->news = -1;
    int status = 0;
    if (draft->janitor > 0)
        waitpid(draft->janitor, &status, 0);
    draft->janitor = 0;
    return status == 0;
}

/* So that nothing is left by the time that the caller sees box end. */
static void on_ending_signal(int number)
{
    if (current)
        dismiss_janitor(current);
    signal(number, SIG_DFL);
    raise(number);
}

static int start_janitor(struct draft *draft, struct error *err)
{
    int ends[2];
    sigset_t all, before;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot make a socket");
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    draft->news = ends[1];
    if ((draft->janitor = fork()) == 0) {
        setsid();
        close(ends[1]);
        tidy_up(draft, ends[0]);
        _exit(0);
    }
    int result = draft->janitor < 0 ? fail_errno(err, "cannot start a process") : 0;
    close(ends[0]);
    current = draft;
    for (size_t i = 0; i < COUNT(ending_signals); i++)
        if (signal(ending_signals[i], on_ending_signal) == SIG_IGN)
            signal(ending_signals[i], SIG_IGN);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

/* Makes the draft's folder, or takes over one that nobody works in any more. */
static int lock_folder(struct draft *draft, struct error *err)
{
    autoclose int found = dir_open(AT_FDCWD, draft->found);
    if (found < 0)
        return fail_errno(err, "cannot use %s", draft->found);
    autoclose int site = paths_open_folder(found, path_below(draft->site, draft->found), NULL, err);
    if (site < 0)
        return fail_in(err, "%s", draft->found);
    struct stat info;
    draft->lock = dir_ensure(site, path_name(draft->own));
    if (draft->lock < 0)
        return fail_errno(err, "cannot write in %s", draft->site);
    bool is_busy = flock(draft->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (is_busy || fstat(draft->lock, &info) < 0 || !info.st_nlink)
        return fail(err, "another `box create` is building %s; wait, or name another folder",
                    draft->path);
    if (info.st_uid != getuid())
        return fail(err, "%s belongs to another user; name another folder", draft->own);
    return 0;
}

int draft_begin(const struct places *places, const char *path, struct draft *draft,
                struct error *err)
{
    autorecord struct record record = {0};
    if (draft_check(places, path, err) < 0)
        return -1;
    /* A folder that exists is kept: it may be a mount point, or where a shell stands. */
    bool exists = access(path, F_OK) == 0;
    draft->places = places;
    draft->had_record = find_record(places, path, &record);
    draft->path = xstrdup(path);
    draft->site = exists ? xstrdup(path) : path_parent(path);
    draft->own = exists ? path_join(path, DRAFT_PREFIX)
                        : xformat("%.*s" DRAFT_PREFIX "-%.200s", (int)(path_name(path) - path),
                                  path, path_name(path));
    draft->scratch = path_join(draft->own, "scratch");
    autofree char *tree = path_join(STAGE, exists ? "" : path_name(path));
    draft->tree = path_join(draft->own, tree);
    for (draft->found = xstrdup(draft->site); access(draft->found, F_OK) < 0;) {
        autofree char *below = draft->found;
        draft->found = path_parent(below);
    }
    if (lock_folder(draft, err) < 0 || start_janitor(draft, err) < 0)
        return -1;
    if (tree_remove(draft->lock, STAGE) < 0)
        return fail_errno(err, "cannot clear %s", draft->own);
    autoclose int made = paths_open_folder(draft->lock, tree, NULL, err);
    return made < 0 ? -1 : 0;
}

static void tell(const struct draft *draft, const char *news)
{
    TEMP_FAILURE_RETRY(send(draft->news, news, strlen(news) + 1, MSG_NOSIGNAL));
}

int draft_publish(struct draft *draft, struct error *err)
{
    autoclose int site = dir_open(AT_FDCWD, draft->site), stage = dir_open(draft->lock, STAGE);
    autostrv struct strv names = {0};
    if (site < 0 || stage < 0 || dir_list(stage, SIZE_MAX, &names) < 0)
        return fail_errno(err, "cannot use %s", draft->own);
    if (check_empty(draft->path, err) < 0)
        return -1;
    strv_each (name, &names) {
        tell(draft, name);
        if (move(stage, site, name) < 0)
            return fail_errno(err, "cannot make %s/%s", draft->site, name);
    }
    tell(draft, NEWS_PUBLISHED);
    return 0;
}

void draft_confirm(struct draft *draft)
{
    tell(draft, NEWS_CONFIRMED);
}

void draft_end(struct draft *draft)
{
    if (!dismiss_janitor(draft)) {
        autoclose int site = dir_open(AT_FDCWD, draft->site);
        sweep(draft, site);
    }
    current = NULL;
    fd_close(&draft->lock);
    char *texts[] = {draft->path, draft->tree, draft->scratch,
                     draft->site, draft->own,  draft->found};
    for (size_t i = 0; i < COUNT(texts); i++)
        free(texts[i]);
    *draft = (struct draft)DRAFT_NONE;
}
