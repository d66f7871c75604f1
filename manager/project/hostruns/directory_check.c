#include "project/hostruns/directory_check.h"

#include "base/files.h"
#include "project/hostruns/status.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum {
    BATCH_SIZE = 128,          /* entries that a thread takes at once */
    ENTRIES_PER_THREAD = 1024, /* fewer take less time than starting a thread does */
    HELPER_THREADS_MAX = 7,    /* beside the calling thread */
    CACHED_PARENTS = 8
};

/* What all threads share. */
struct check {
    int project;
    const struct catalog *index;
    bool *unchanged;
    _Atomic size_t next; /* the first entry that no thread has taken */
    _Atomic bool found_change;
};

/* An open parent directory. Each thread caches one for each depth, since in catalog order the
 * children of a directory alternate with its deeper descendants. */
struct cached_parent {
    const char *path; /* NULL if this slot is unused */
    size_t len;       /* this many bytes of `path` are the directory and a slash */
    int fd;           /* -1 if it could not be opened */
};

static void close_parent(struct cached_parent *parent)
{
    if (parent->path)
        fd_close(&parent->fd);
}

/* Returns the directory that holds `path`, or -1, and sets `name` to the path's last component. The
 * descriptor is borrowed. */
static int get_parent(int project, struct cached_parent *cache, const char *path, const char **name)
{
    size_t depth = 0;
    *name = path;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *name = slash + 1;
        depth++;
    }
    if (depth == 0)
        return project;

    struct cached_parent *parent = &cache[depth % CACHED_PARENTS];
    size_t len = (size_t)(*name - path);
    if (parent->path && parent->len == len && memcmp(parent->path, path, len) == 0)
        return parent->fd;

    close_parent(parent);
    autofree char *parent_path = xstrndup(path, len - 1);
    parent->path = path;
    parent->len = len;
    parent->fd = file_open(project, parent_path, O_PATH | O_DIRECTORY, 0);
    return parent->fd;
}

static bool is_unchanged(int project, struct cached_parent *cache, const struct entry *known)
{
    const char *name;
    int parent = get_parent(project, cache, known->path, &name);
    if (name[0] == '\0')
        name = ".";

    struct stat info;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return false;

    struct entry now = hostruns_entry_from_stat(known->path, &info);
    return hostruns_entry_is_unchanged(known, &now);
}

static void check_batch(struct check *check, struct cached_parent *cache, size_t first)
{
    for (size_t i = first; i < first + BATCH_SIZE && i < check->index->count; i++) {
        const struct entry *known = &check->index->entries[i];
        if (!S_ISDIR(known->mode))
            continue;

        if (is_unchanged(check->project, cache, known))
            check->unchanged[i] = true;
        else
            check->found_change = true;
    }
}

static void *check_batches(void *context)
{
    struct check *check = context;
    struct cached_parent cache[CACHED_PARENTS] = {0};

    for (;;) {
        size_t first = atomic_fetch_add(&check->next, BATCH_SIZE);
        if (first >= check->index->count)
            break;
        check_batch(check, cache, first);
    }

    for (size_t i = 0; i < CACHED_PARENTS; i++)
        close_parent(&cache[i]);
    return NULL;
}

static size_t choose_helper_count(size_t entry_count)
{
    size_t wanted = entry_count / ENTRIES_PER_THREAD;
    if (wanted == 0)
        return 0;
    if (wanted > HELPER_THREADS_MAX)
        wanted = HELPER_THREADS_MAX;

    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return 0;

    /* The calling thread works too. */
    size_t other_cpus = (size_t)CPU_COUNT(&allowed) - 1;
    return wanted < other_cpus ? wanted : other_cpus;
}

bool directory_check(int project, const struct catalog *index, bool *unchanged)
{
    memset(unchanged, 0, index->count * sizeof(*unchanged));
    struct check check = {.project = project, .index = index, .unchanged = unchanged};

    pthread_t helpers[HELPER_THREADS_MAX];
    size_t wanted = choose_helper_count(index->count);
    size_t started = 0;
    while (started < wanted) {
        if (pthread_create(&helpers[started], NULL, check_batches, &check) != 0)
            break;
        started++;
    }

    check_batches(&check);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);

    return index->count > 0 && !check.found_change;
}
