/* The limits are set on the cgroup box-PID-JOB, and the job runs in a child of that. So even a job
 * that mounts the tree in namespaces of its own sees no file that raises them.
 *
 * The keeper holds a lock on one of the cgroup's files. That tells a new cgroup, which is still
 * empty, from a stale one. */
#include "sandbox/backend/cgroup.h"

#include "base/files.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"
#define V2_LINE_START "0::/" /* in /proc/self/cgroup */
#define LEAF "job"
#define LOCKED_FILE "cpu.stat"

enum {
    TEXT_MAX = 1 << 16,
    SIBLINGS_MAX = 1 << 16,
    MAKE_TRIES = 3,
    REMOVE_TRIES = 50,
    REMOVE_PAUSE_US = 4000
};

/* Adds the words on the first line of one of a cgroup's files. */
static void read_words(const char *folder, const char *name, struct strv *words)
{
    autofree char *path = path_join(folder, name);
    autobuf struct buf text = {0};
    if (file_read_trusted(path, TEXT_MAX, &text) < 0)
        return;

    buf_truncate(&text, strcspn(buf_text(&text), "\n"));
    strv_split(words, buf_text(&text), ' ');
}

static bool is_delegated(const char *folder)
{
    autofree char *procs = path_join(folder, "cgroup.procs");
    struct stat info;
    if (stat(procs, &info) < 0)
        return false;

    /* Root can write anywhere in the tree, which does not make it box's to manage. */
    if (info.st_uid != geteuid() || info.st_uid == 0)
        return false;
    return access(procs, W_OK) == 0 && access(folder, W_OK) == 0;
}

static bool offers_controllers(const char *folder)
{
    autostrv struct strv names = {0};
    read_words(folder, "cgroup.subtree_control", &names);
    return strv_has(&names, "memory") && strv_has(&names, "pids");
}

/* Returns the file of a limit that is set on this cgroup, or NULL. pids.max does not count, as
 * systemd sets it on every unit. */
static const char *find_limit(const char *folder)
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
    autofree char *joined = path_join(root, own);
    autofree char *folder = path_clean(joined);

    /* Go up to the first cgroup whose children get the controllers, but not past a limit. */
    while (path_within(folder, root) && is_delegated(folder)) {
        if (offers_controllers(folder))
            return TAKE(folder);

        const char *limit = find_limit(folder);
        if (limit) {
            error_set(err, "a job with a cgroup of its own would escape %s/%s", folder, limit);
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
    if (access(CGROUP_ROOT "/cgroup.controllers", F_OK) == 0)
        file_read_trusted("/proc/self/cgroup", TEXT_MAX, &text);

    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&text), '\n');
    strv_each (line, &lines)
        if (text_starts(line, V2_LINE_START))
            return cgroup_choose_parent(CGROUP_ROOT, line + strlen(V2_LINE_START), err);

    error_set(err, CGROUP_ROOT " is not cgroup v2");
    return NULL;
}

static char *name_for_job(int64_t job)
{
    return xformat("box-%d-%" PRId64, getpid(), job);
}

static bool is_job_name(const char *name)
{
    int len = 0;
    if (sscanf(name, "box-%*[0-9]-%*[0-9]%n", &len) != 0)
        return false;
    return len > 0 && name[len] == '\0';
}

/* The kernel refuses with EBUSY while a process is inside. */
static int remove_if_empty(int parent, const char *name)
{
    autofree char *leaf = path_join(name, LEAF);
    unlinkat(parent, leaf, AT_REMOVEDIR);
    return unlinkat(parent, name, AT_REMOVEDIR);
}

/* An owner that is killed leaves its cgroup behind. */
static void remove_stale_cgroups(int parent)
{
    autostrv struct strv names = {0};
    dir_list(parent, SIBLINGS_MAX, &names);

    strv_each (name, &names) {
        if (!is_job_name(name))
            continue;

        autofree char *file = path_join(name, LOCKED_FILE);
        autoclose int lock = file_open(parent, file, O_RDONLY, 0);
        if (lock >= 0 && lock_wait(lock, LOCK_EX, 0) == 0)
            remove_if_empty(parent, name);
    }
}

static int write_number(int group, const char *name, uint64_t value)
{
    autoclose int file = file_open(group, name, O_WRONLY, 0);
    if (file < 0)
        return -1;
    if (dprintf(file, "%" PRIu64, value) < 0)
        return -1;
    return 0;
}

static int limit_memory(int group, uint64_t megabytes)
{
    if (write_number(group, "memory.max", megabytes << 20) < 0)
        return -1;
    if (write_number(group, "memory.oom.group", 1) < 0)
        return -1;

    /* A kernel that does not account for swap lacks this file. */
    if (write_number(group, "memory.swap.max", 0) < 0 && errno != ENOENT)
        return -1;
    return 0;
}

static int set_limits(int group, const struct job_settings *settings)
{
    if (settings->memory_mb && limit_memory(group, settings->memory_mb) < 0)
        return -1;

    /* EINVAL means more processes than the kernel has ids for, which needs no limit. */
    if (settings->pids) {
        int result = write_number(group, "pids.max", settings->pids);
        if (result < 0 && errno != EINVAL)
            return -1;
    }

    return write_number(group, "cgroup.max.descendants", 1);
}

/* Makes the child in which the job runs, opens the keeper's files, and sets the limits. On failure,
 * the caller closes `files`. */
static int set_up(int group, const struct job_settings *settings, int files[CGROUP_FILES])
{
    static const struct {
        const char *name;
        int flags;
    } wanted[CGROUP_FILES] = {
        [CGROUP_PROCS] = {LEAF "/cgroup.procs", O_WRONLY},
        [CGROUP_CPU] = {LOCKED_FILE, O_RDONLY},
        [CGROUP_MEMORY] = {"memory.events", O_RDONLY},
        [CGROUP_PIDS] = {"pids.events", O_RDONLY},
    };

    if (mkdirat(group, LEAF, 0755) < 0)
        return -1;

    for (int i = 0; i < CGROUP_FILES; i++) {
        files[i] = file_open(group, wanted[i].name, wanted[i].flags, 0);
        if (files[i] < 0)
            return -1;
    }

    if (lock_wait(files[CGROUP_CPU], LOCK_EX, 0) < 0)
        return -1;
    return set_limits(group, settings);
}

static int create(int64_t job, const struct job_settings *settings, int files[CGROUP_FILES],
                  struct error *err)
{
    autofree char *path = cgroup_find_parent(err);
    if (!path)
        return -1;
    autoclose int parent = dir_open(AT_FDCWD, path);
    remove_stale_cgroups(parent);

    for (int i = 0; i < CGROUP_FILES; i++)
        files[i] = -1;

    /* Until the new cgroup is locked, another box can take it for stale and remove it. */
    autofree char *name = name_for_job(job);
    for (int attempt = 0; attempt < MAKE_TRIES; attempt++) {
        if (mkdirat(parent, name, 0755) < 0)
            return fail_errno(err, "cannot make a cgroup in %s", path);

        autoclose int group = dir_open(parent, name);
        if (group >= 0 && set_up(group, settings, files) == 0)
            return 0;

        error_set_errno(err, "cannot set up the cgroup %s/%s", path, name);
        cgroup_close(files);
        remove_if_empty(parent, name);
    }
    return -1;
}

int cgroup_make(int64_t job, const struct job_settings *settings, int files[CGROUP_FILES],
                struct error *err)
{
    if (!job_is_watched(settings))
        return 0;

    struct error why;
    if (create(job, settings, files, &why) == 0)
        return 1;

    /* Without a cgroup, the keeper watches the limits itself. */
    bool needs_hard_limits = settings->strict && (settings->memory_mb || settings->pids);
    if (!needs_hard_limits)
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
    autofree char *path = cgroup_find_parent(&unused);
    if (!path)
        return;

    autoclose int parent = dir_open(AT_FDCWD, path);
    if (parent < 0)
        return;

    autofree char *name = name_for_job(job);
    autoclose int group = dir_open(parent, name);
    if (group < 0)
        return;

    /* The killed processes take a moment to leave it. */
    write_number(group, "cgroup.kill", 1);
    for (int attempt = 0; attempt < REMOVE_TRIES; attempt++) {
        if (remove_if_empty(parent, name) == 0 || errno != EBUSY)
            return;
        usleep(REMOVE_PAUSE_US);
    }
}
