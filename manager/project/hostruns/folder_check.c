#include "project/hostruns/folder_check.h"

#include "base/files.h"
#include "base/io.h"
#include "project/hostruns/folder_index.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum {
    BATCH = 128,
    PER_THREAD = 1024, /* fewer folders take less time than a thread's start */
    THREADS_MAX = 8,
    PARENTS = 8
};

struct check {
    int project;
    const struct catalog *index;
    bool *stands;
    _Atomic size_t next;
    _Atomic bool differs;
};

/* The folder that was last opened at some depth: the first `len` bytes of `path`. */
struct parent {
    const char *path;
    size_t len;
    int fd;
};

static bool still_stands(int project, const struct entry *known, struct parent *parents)
{
    const char *path = known->path, *name = path;
    size_t depth = 0;
    for (const char *slash; (slash = strchr(name, '/')); depth++)
        name = slash + 1;
    struct parent *parent = &parents[depth % PARENTS];
    size_t len = (size_t)(name - path);
    if (len && (parent->len != len || memcmp(parent->path, path, len) != 0)) {
        autofree char *above = xstrndup(path, len - 1);
        if (parent->len)
            fd_close(&parent->fd);
        *parent = (struct parent){path, len, file_open(project, above, O_PATH | O_DIRECTORY, 0)};
    }
    struct stat info;
    if (fstatat(len ? parent->fd : project, *name ? name : ".", &info,
                AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return false;
    struct entry now = folder_index_entry(path, &info);
    return folder_index_vouches(known, &now);
}

static void *work(void *data)
{
    struct check *check = data;
    struct parent parents[PARENTS] = {0};
    size_t count = check->index->count;
    for (size_t first; (first = atomic_fetch_add(&check->next, BATCH)) < count;) {
        for (size_t i = first; i < first + BATCH && i < count; i++) {
            const struct entry *known = &check->index->entries[i];
            if (S_ISDIR(known->mode) &&
                !(check->stands[i] = still_stands(check->project, known, parents)))
                check->differs = true;
        }
    }
    for (size_t i = 0; i < PARENTS; i++)
        if (parents[i].len)
            fd_close(&parents[i].fd);
    return NULL;
}

bool folder_check(int project, const struct catalog *index, bool *stands)
{
    struct check check = {.project = project, .index = index, .stands = stands};
    pthread_t others[THREADS_MAX - 1];
    cpu_set_t allowed;
    size_t wanted = index->count / PER_THREAD, started = 0;
    memset(stands, 0, index->count * sizeof(*stands));
    if (wanted && sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
        while (started < wanted && started < COUNT(others) &&
               started + 1 < (size_t)CPU_COUNT(&allowed) &&
               pthread_create(&others[started], NULL, work, &check) == 0)
            started++;
    work(&check);
    while (started)
        pthread_join(others[--started], NULL);
    return index->count && !check.differs;
}
