/* Names for files on their way in or out, and clearing those that a killed job has left.
 *
 * A job notes each name in a file of its own, which it keeps locked, before it uses the name. The
 * box can forge a note, but the sweep has no rights that the box lacks. */
#include "project/fs/serve.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#define PASSING_PREFIX ".box-fs-"

/* A note holds pairs of texts, each ended by NUL: a path, and the name that it had, if any. */
#define NOTES "/box/.box-fs"

enum {
    NOTES_MAX = 1024,
    NOTE_MAX = 32 << 20
};

static bool has_home;
static char *note_path;
static int note = -1;

/* Without room for the note, the operation still goes ahead. */
static void take_note(const char *passing, const char *old_name)
{
    autobuf struct buf pair = {0};
    if (has_home && !note_path) {
        note_path = path_join(NOTES, path_name(passing) + strlen(PASSING_PREFIX));
        mkdir(NOTES, 0700);
        note = file_open(AT_FDCWD, note_path, O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (note >= 0)
            flock(note, LOCK_EX | LOCK_NB);
    }
    buf_add(&pair, passing, strlen(passing) + 1);
    buf_add(&pair, old_name, strlen(old_name) + 1);
    if (note >= 0 && io_write_all(note, pair.data, pair.len) < 0)
        fd_close(&note);
}

char *fs_passing_name(const char *place, bool for_old)
{
    static uint64_t number;
    if (!number && getrandom(&number, sizeof(number), 0) < 0)
        number = (uint64_t)getpid() << 32;
    int folder_len = (int)(strrchr(place, '/') - place);
    char *passing = xformat("%.*s/" PASSING_PREFIX "%016" PRIx64, folder_len, place, number++);
    take_note(passing, for_old ? path_name(place) : "");
    return passing;
}

bool fs_is_passing(const char *path)
{
    const char *name = path_name(path);
    return text_starts(name, PASSING_PREFIX) && strlen(name) == strlen(PASSING_PREFIX) + 16;
}

void fs_passing_end(void)
{
    if (note_path)
        unlink(note_path);
}

/* An old file gets its name back if that is free, as it may be the only copy. */
static int clear(const char *passing, const char *old_name)
{
    struct stat info;
    if (!fs_is_passing(passing) || strchr(old_name, '/') || lstat(passing, &info) < 0)
        return 0;
    autofree char *folder = path_parent(passing), *place = path_join(folder, old_name);
    if (*old_name && lstat(place, &info) < 0)
        return fs_rename(passing, place, false);
    return tree_remove(AT_FDCWD, passing);
}

static void sweep_note(int folder, const char *name)
{
    autoclose int fd = file_open(folder, name, O_RDONLY, 0);
    autobuf struct buf text = {0};
    autostrv struct strv texts = {0};
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || file_read(folder, name, NOTE_MAX, &text) < 0)
        return;
    for (size_t at = 0; at < text.len; at += strlen(buf_text(&text) + at) + 1)
        strv_add(&texts, buf_text(&text) + at);
    /* Backwards, since a folder may have been set aside after the files in it. */
    bool is_done = true;
    for (size_t pair = texts.count / 2; pair-- > 0;)
        is_done &= clear(texts.items[2 * pair], texts.items[2 * pair + 1]) == 0;
    if (is_done)
        unlinkat(folder, name, 0);
}

void fs_passing_sweep(void)
{
    autoclose int folder = has_home ? dir_open(AT_FDCWD, NOTES) : -1;
    autostrv struct strv names = {0};
    if (folder >= 0 && dir_list(folder, NOTES_MAX, &names) == 0)
        strv_each (name, &names)
            sweep_note(folder, name);
}

void fs_passing_begin(void)
{
    has_home = true;
    fs_passing_sweep();
}
