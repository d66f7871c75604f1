#include "project/git/guard.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    NOTES_MAX = 4096,
    NOTE_MAX = 4 << 20,
    NOTE_VERSION = 1
};

static struct git_guard *guard_new(cJSON *orders)
{
    struct git_guard *guard = xalloc(sizeof(*guard));
    *guard = (struct git_guard){orders, .copies = -1, .root = -1, .mounts = -1, .note = -1};
    json_strings(orders, "writable", &guard->writable);
    json_strings(orders, "hostile", &guard->hostile);
    json_strings(orders, "guarded", &guard->guarded);
    return guard;
}

/* The lock comes before the content, so that no other start takes the note for a dead owner's. */
static void leave_note(struct git_guard *guard, const char *data)
{
    cJSON *copies = cJSON_DetachItemFromObjectCaseSensitive(guard->orders, "copies");
    autofree char *text = json_print(guard->orders, false), *folder = path_join(data, "git");
    json_set(guard->orders, "copies", copies);
    autoclose int dir = dir_ensure_trusted(folder);
    guard->note_path = path_join(folder, "XXXXXX");
    guard->note = dir < 0 ? -1 : mkostemp(guard->note_path, O_CLOEXEC);
    if (guard->note < 0 || flock(guard->note, LOCK_EX) < 0 ||
        io_write_all(guard->note, text, strlen(text)) < 0)
        git_guard_tell(guard,
                       "git: cannot write to %s (%s), so a box that is killed goes unchecked",
                       folder, strerror(errno));
}

struct git_guard *git_guard_begin(const cJSON *orders, const char *data)
{
    if (!cJSON_IsObject(orders))
        return NULL;
    struct git_guard *guard = guard_new(cJSON_Duplicate(orders, true));
    json_set_int(guard->orders, "version", NOTE_VERSION);
    json_set_int(guard->orders, "started", time(NULL) - 1); /* file times lag the clock */
    if (cJSON_GetArraySize(json_get(orders, "known")))
        leave_note(guard, data);
    return guard;
}

void git_guard_connect(struct git_guard *guard, int socket)
{
    autoreader struct wire_reader reader = {0};
    struct message *message = guard ? wire_receive(&reader, socket, 0) : NULL;
    if (!message)
        return;
    int *kept[] = {&guard->copies, &guard->root, &guard->mounts};
    for (size_t i = 0; i < COUNT(kept) && i < message->fd_count; i++)
        *kept[i] = fd_take(&message->fds[i]);
}

static void check(struct git_guard *guard, bool last)
{
    cJSON *copy, *copies = json_get(guard->orders, "copies");
    guard->busy = false;
    git_disarm_absent(guard);
    cJSON_ArrayForEach (copy, copies) {
        git_carry(guard, copy, last);
    }
}

void git_guard_check(struct git_guard *guard)
{
    check(guard, false);
}

/* Watches a path, or else the nearest folder above it. */
static bool watch_nearest(int inotify, const char *path)
{
    uint32_t events = IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_DONT_FOLLOW | IN_ONLYDIR;
    autofree char *at = xstrdup(path);
    while (inotify_add_watch(inotify, at, events) < 0) {
        if ((errno != ENOENT && errno != ENOTDIR) || !strchr(at + 1, '/'))
            return false;
        *strrchr(at, '/') = '\0';
    }
    return true;
}

bool git_guard_watch(const struct git_guard *guard, int inotify)
{
    autostrv struct strv paths = {0};
    const cJSON *copy, *copies = json_get(guard->orders, "copies");
    json_strings(guard->orders, "absent", &paths);
    json_strings(guard->orders, "absent_configs", &paths);
    cJSON_ArrayForEach (copy, copies) {
        strv_add(&paths, json_string(copy, "dir", "/"));
    }
    if (guard->copies >= 0)
        strv_add_owned(&paths, xformat("/proc/self/fd/%d/.", guard->copies));
    bool good = true;
    strv_each (path, &paths)
        good &= watch_nearest(inotify, path);
    return good;
}

void git_guard_end(struct git_guard *guard, struct strv *notices)
{
    if (!guard)
        return;
    check(guard, true);
    git_disarm_new_repos(guard);
    strv_extend(notices, &guard->news);
    if (guard->note >= 0)
        unlink(guard->note_path);
    fd_close(&guard->note);
    fd_close(&guard->copies);
    fd_close(&guard->root);
    fd_close(&guard->mounts);
    struct strv *lists[] = {&guard->writable, &guard->hostile, &guard->guarded, &guard->told,
                            &guard->news};
    for (size_t i = 0; i < COUNT(lists); i++)
        strv_free(lists[i]);
    cJSON_Delete(guard->orders);
    free(guard->note_path);
    free(guard);
}

void git_guard_recover(const char *data, struct strv *notices)
{
    autofree char *folder = path_join(data, "git");
    autoclose int dir = dir_open(AT_FDCWD, folder);
    autostrv struct strv names = {0};
    if (dir < 0 || dir_list(dir, NOTES_MAX, &names) < 0)
        return;
    strv_each (name, &names) {
        autoclose int note = file_open(dir, name, O_RDONLY, 0);
        autobuf struct buf text = {0};
        struct stat info;
        struct error unused;
        if (note < 0 || flock(note, LOCK_EX | LOCK_NB) < 0 || fstat(note, &info) < 0 ||
            !info.st_nlink || io_read_all(note, NOTE_MAX, &text) < 0 || !text.len)
            continue;
        autojson cJSON *orders = json_parse(text.data, text.len, &unused);
        if (json_int(orders, "version", 0) > NOTE_VERSION) {
            strv_add_unique(notices, "git: a newer box was killed before it could check its "
                                     "repository; upgrade box before you run git there");
            continue;
        }
        struct git_guard *guard = guard_new(TAKE(orders));
        guard->note = fd_take(&note);
        guard->note_path = path_join(folder, name);
        git_guard_end(guard, notices);
    }
}
