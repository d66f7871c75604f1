/* The limits are set on box-PID-JOB, and the job runs in a cgroup below that. A job that mounts
 * the tree in namespaces of its own so sees no file that raises them. The keeper holds a lock on
 * one of the files, which tells a cgroup that is still empty from one that is stale. */
#include "sandbox/backend/cgroup.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEAF "job"
#define LOCKED_FILE "cpu.stat"

enum {
    TEXT_MAX = 1 << 16,
    SIBLINGS_MAX = 1 << 16,
    MAKE_TRIES = 3,
    REMOVE_TRIES = 50,
    REMOVE_PAUSE_US = 4000
};

static void read_words(const char *folder, const char *name, struct strv *words)
{
    autofree char *path = path_join(folder, name);
    autobuf struct buf text = {0};
    if (file_read_trusted(path, TEXT_MAX, &text) < 0)
        return;
    buf_truncate(&text, strcspn(buf_text(&text), "\n"));
    strv_split(words, buf_text(&text), ' ');
}

/* Root can write anywhere in the tree, which does not make it box's to manage. */
static bool is_delegated(const char *folder)
{
    autofree char *procs = path_join(folder, "cgroup.procs");
    struct stat info;
    return stat(procs, &info) == 0 && info.st_uid == geteuid() && info.st_uid != 0 &&
           access(procs, W_OK) == 0 && access(folder, W_OK) == 0;
}

static bool offers_controllers(const char *folder)
{
    autostrv struct strv names = {0};
    read_words(folder, "cgroup.subtree_control", &names);
    return strv_has(&names, "memory") && strv_has(&names, "pids");
}

/* Not pids.max, which systemd sets on every unit. */
static const char *own_ceiling(const char *folder)
{
    static const char *const files[] = {"memory.max", "memory.high", "cpu.max"};
    for (size_t i = 0; i < COUNT(files); i++) {
        autostrv struct strv words = {0};
        read_words(folder, files[i], &words);
        if (words.count && !text_is(words.items[0], "max"))
            return files[i];
    }
    return NULL;
}

char *cgroup_choose_parent(const char *root, const char *own, struct error *err)
{
    autofree char *joined = path_join(root, own), *folder = path_clean(joined);
    while (path_within(folder, root) && is_delegated(folder)) {
        if (offers_controllers(folder))
            return TAKE(folder);
        const char *ceiling = own_ceiling(folder);
        if (ceiling) {
            error_set(err, "a job with a cgroup of its own would escape %s/%s", folder, ceiling);
            return NULL;
        }
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
    }
    error_set(err, "no cgroup v2 with the memory and pids controllers is delegated to this login");
    return NULL;
}

char *cgroup_find_parent(struct error *err)
{
    autobuf struct buf text = {0};
    autostrv struct strv lines = {0};
    file_read_trusted("/proc/self/cgroup", TEXT_MAX, &text);
    strv_split(&lines, buf_text(&text), '\n');
    strv_each (line, &lines)
        if (text_starts(line, "0::/") && access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0)
            return cgroup_choose_parent("/sys/fs/cgroup", line + strlen("0::/"), err);
    error_set(err, "/sys/fs/cgroup is not cgroup v2");
    return NULL;
}

static char *name_for(int64_t job)
{
    return xformat("box-%d-%" PRId64, getpid(), job);
}

static bool is_ours(const char *name)
{
    int end = 0;
    return sscanf(name, "box-%*[0-9]-%*[0-9]%n", &end) == 0 && end && !name[end];
}

/* The kernel refuses while a process is inside. */
static int remove_empty(int parent, const char *name)
{
    autofree char *leaf = path_join(name, LEAF);
    unlinkat(parent, leaf, AT_REMOVEDIR);
    return unlinkat(parent, name, AT_REMOVEDIR);
}

/* An owner that is killed leaves its cgroup behind. */
static void sweep(int parent)
{
    autostrv struct strv names = {0};
    dir_list(parent, SIBLINGS_MAX, &names);
    strv_each (name, &names) {
        autofree char *file = path_join(name, LOCKED_FILE);
        autoclose int lock = is_ours(name) ? file_open(parent, file, O_RDONLY, 0) : -1;
        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
            remove_empty(parent, name);
    }
}

static int set(int group, const char *name, uint64_t value)
{
    autoclose int file = file_open(group, name, O_WRONLY, 0);
    return file < 0 || dprintf(file, "%" PRIu64, value) < 0 ? -1 : 0;
}

static int set_limits(int group, const struct job_settings *settings)
{
    /* A kernel that does not account for swap lacks that file. */
    if (settings->memory_mb && (set(group, "memory.max", settings->memory_mb << 20) < 0 ||
                                set(group, "memory.oom.group", 1) < 0 ||
                                (set(group, "memory.swap.max", 0) < 0 && errno != ENOENT)))
        return -1;
    /* EINVAL: more than the kernel has ids for. */
    if (settings->pids && set(group, "pids.max", settings->pids) < 0 && errno != EINVAL)
        return -1;
    return set(group, "cgroup.max.descendants", 1);
}

static int furnish(int group, const struct job_settings *settings, int files[CGROUP_FILES])
{
    static const char *const names[CGROUP_FILES] = {[CGROUP_PROCS] = LEAF "/cgroup.procs",
                                                    [CGROUP_CPU] = LOCKED_FILE,
                                                    [CGROUP_MEMORY] = "memory.events",
                                                    [CGROUP_PIDS] = "pids.events"};
    if (mkdirat(group, LEAF, 0755) < 0)
        return -1;
    bool good = true;
    for (int i = 0; i < CGROUP_FILES; i++) {
        files[i] = file_open(group, names[i], i == CGROUP_PROCS ? O_WRONLY : O_RDONLY, 0);
        good &= files[i] >= 0;
    }
    if (good && flock(files[CGROUP_CPU], LOCK_EX | LOCK_NB) == 0 &&
        set_limits(group, settings) == 0)
        return 0;
    cgroup_close(files);
    return -1;
}

static int create(int64_t job, const struct job_settings *settings, int files[CGROUP_FILES],
                  struct error *err)
{
    autofree char *path = cgroup_find_parent(err), *name = name_for(job);
    if (!path)
        return -1;
    autoclose int parent = dir_open(AT_FDCWD, path);
    sweep(parent);
    /* Until it is locked, another box's sweep can take it away. */
    for (int try = 0; try < MAKE_TRIES; try++) {
        if (mkdirat(parent, name, 0755) < 0)
            return fail_errno(err, "cannot make a cgroup in %s", path);
        autoclose int group = dir_open(parent, name);
        if (group >= 0 && furnish(group, settings, files) == 0)
            return 0;
        error_set_errno(err, "cannot set up the cgroup %s/%s", path, name);
        remove_empty(parent, name);
    }
    return -1;
}

int cgroup_make(int64_t job, const struct job_settings *settings, int files[CGROUP_FILES],
                struct error *err)
{
    struct error why;
    if (!job_is_watched(settings))
        return 0;
    if (create(job, settings, files, &why) == 0)
        return 1;
    if (!settings->strict || (!settings->memory_mb && !settings->pids))
        return 0;
    return fail(err,
                "strict_sandbox needs a cgroup for memory_mb and pids, and %s; see `box doctor`, "
                "or use --no-strict-sandbox",
                why.text);
}

void cgroup_close(int files[CGROUP_FILES])
{
    for (int i = 0; i < CGROUP_FILES; i++)
        fd_close(&files[i]);
}

void cgroup_remove(int64_t job)
{
    struct error unused;
    autofree char *path = cgroup_find_parent(&unused), *name = name_for(job);
    autoclose int parent = path ? dir_open(AT_FDCWD, path) : -1;
    autoclose int group = parent >= 0 ? dir_open(parent, name) : -1;
    if (group < 0)
        return;
    set(group, "cgroup.kill", 1);
    for (int try = 0; try < REMOVE_TRIES && remove_empty(parent, name) < 0 && errno == EBUSY; try++)
        usleep(REMOVE_PAUSE_US);
}
