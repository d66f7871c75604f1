#include "session/log/events.h"

#include "base/files.h"
#include "base/io.h"
#include "base/lock.h"
#include "base/path.h"
#include "session/log/job_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    /* A writer that has been stopped while it holds the lock must not hold up a supervisor. */
    LOCK_TIMEOUT_MS = 200
};

int events_folder(const struct places *places, const char *box_id, bool create)
{
    if (box_id)
        return job_log_folder(places, box_id, create);

    autofree char *path = path_join(places->data, "logs");
    if (create)
        return dir_ensure_trusted(path);
    return dir_open(AT_FDCWD, path);
}

/* Cuts the event's command down to EVENTS_COMMAND_MAX bytes, and marks the event if it had to. */
static void truncate_command(cJSON *event)
{
    autostrv struct strv words = {0};
    json_strings(event, "command", &words);

    autostrv struct strv kept = {0};
    size_t used = 0;
    strv_each (word, &words) {
        if (used + strlen(word) >= EVENTS_COMMAND_MAX) {
            strv_add_owned(&kept, xstrndup(word, EVENTS_COMMAND_MAX - used));
            json_set_strings(event, "command", &kept);
            json_set_bool(event, "truncated", true);
            return;
        }

        strv_add(&kept, word);
        used += strlen(word) + 1;
    }
}

/* Whether `file` is still EVENTS_FILE. It is not once another writer has rotated the log. */
static bool is_current_file(int folder, int file)
{
    struct stat ours;
    if (fstat(file, &ours) < 0)
        return false;

    struct stat current;
    if (fstatat(folder, EVENTS_FILE, &current, 0) < 0)
        return false;
    return ours.st_ino == current.st_ino;
}

/* Makes `*file` the current log file, and locks it. Returns false if the lock was not free in time;
 * the file is then open all the same, unless it cannot be opened. */
static bool lock_current_file(int folder, int *file)
{
    int64_t deadline = io_clock_ms() + LOCK_TIMEOUT_MS;

    for (;;) {
        if (*file < 0)
            *file = file_open(folder, EVENTS_FILE, O_WRONLY | O_CREAT | O_APPEND, 0600);

        int64_t left_ms = deadline - io_clock_ms();
        if (*file < 0 || left_ms < 0)
            return false;

        /* Any other failure means a file system without locks, where we carry on without one. */
        if (lock_wait(*file, LOCK_EX, (int)left_ms) < 0 && errno == EWOULDBLOCK)
            return false;
        if (is_current_file(folder, *file))
            return true;

        flock(*file, LOCK_UN);
        fd_close(file);
    }
}

/* Writes the line, and releases the lock. Returns 0, or -1 with errno. */
static int write_and_unlock(int *file, const char *line, bool is_locked)
{
    off_t old_size = lseek(*file, 0, SEEK_END);
    int result = io_write_all(*file, line, strlen(line));
    int write_errno = errno;

    /* Half a line, as on a full disk, would corrupt the next one too. Without the lock, truncating
     * could remove another writer's line. */
    bool is_corrupt = false;
    if (result < 0 && is_locked)
        is_corrupt = ftruncate(*file, old_size) < 0;

    flock(*file, LOCK_UN);
    if (is_corrupt)
        fd_close(file);

    errno = write_errno;
    return result;
}

static bool has_room(int file, const char *line)
{
    off_t size = lseek(file, 0, SEEK_END);
    return size + (off_t)strlen(line) <= EVENTS_PART_MAX;
}

int events_append(int folder, int *file, cJSON *event)
{
    truncate_command(event);
    json_set_int(event, "time", time(NULL));
    json_set_int(event, "version", EVENTS_VERSION);
    autofree char *line = json_print_shown(event);

    /* Only the holder of the lock may rotate the log. */
    bool is_locked = lock_current_file(folder, file);
    if (is_locked && !has_room(*file, line)) {
        renameat(folder, EVENTS_FILE, folder, EVENTS_OLDER);
        is_locked = lock_current_file(folder, file);
    }
    if (*file < 0)
        return -1;

    return write_and_unlock(file, line, is_locked);
}
