#include "programs/init/watcher.h"

#include "base/io.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    MS_PER_SECOND = 1000,
    US_PER_MS = 1000,
    KB_PER_MB = 1024,
    CGROUP_FILE_SIZE_MAX = 1024,

    /* The time between two checks. It is at least PAUSE_PER_WORK times what a check has cost, so a
     * large tree is checked less often. */
    PAUSE_MIN_MS = 20,
    PAUSE_MAX_MS = 500,
    PAUSE_PER_WORK = 10,

    /* About how fast a job can grow. The closer it is to a limit, the sooner the next check. */
    KB_PER_MS = 2048,
    TASKS_PER_MS = 2,

    /* The kernel's limits lie this far beyond the job's. The watcher should strike first, because
     * it can say what happened. */
    SPARE_CPU_SECONDS = 2,
    SPARE_TASKS = 256,
    SPARE_TASKS_SHARED = 1024, /* where the box's other jobs count against RLIMIT_NPROC too */
};

/* A task is a process or a thread. */
static uint64_t count_tasks(const struct processes *tree)
{
    uint64_t tasks = 0;
    for (size_t i = 0; i < tree->count; i++)
        tasks += MAX(tree->items[i].threads, 1);
    return tasks;
}

/* Before Linux 5.14, RLIMIT_NPROC counts all of the user's processes, on the host too. */
static bool nproc_is_per_namespace(void)
{
    struct utsname system;
    if (uname(&system) < 0)
        return false;
    return strverscmp(system.release, "5.14") >= 0;
}

/* RLIMIT_NPROC counts the whole box, so it must leave room for what runs there already. */
static uint64_t choose_nproc_limit(uint64_t job_limit)
{
    autoprocesses struct processes box = {0};
    processes_below(1, &box);

    bool is_only_job = getpid() == 1;
    return count_tasks(&box) + job_limit + (is_only_job ? SPARE_TASKS : SPARE_TASKS_SHARED);
}

void watcher_init(struct watcher *watcher, const struct job_spec *spec)
{
    const struct job_settings *settings = &spec->settings;

    watcher->settings = settings;
    watcher->next_check_at = NO_DEADLINE;
    if (job_is_watched(settings))
        watcher->next_check_at = io_clock_ms() + PAUSE_MIN_MS;

    /* The rest works only with namespaces, where everything in sight is the box's own. */
    if (!settings->confined)
        return;

    /* A cgroup knows which job has filled a tmpfs, so then there is no need to guess. */
    if (settings->memory_mb && !watcher_has_cgroup(watcher))
        memory_track_unowned(spec, &watcher->unowned);

    if (settings->pids && nproc_is_per_namespace())
        watcher->nproc_limit = choose_nproc_limit(settings->pids);
}

static int lower_rlimit(int resource, uint64_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return -1;

    limit.rlim_cur = MIN(limit.rlim_cur, value);
    limit.rlim_max = MIN(limit.rlim_max, value);
    return setrlimit(resource, &limit);
}

int watcher_apply_limits(const struct watcher *watcher)
{
    /* In cgroup.procs, 0 stands for the process that writes it. */
    if (watcher_has_cgroup(watcher) && write(watcher->cgroup[CGROUP_PROCS], "0", 1) < 0)
        return -1;

    uint64_t cpu_seconds = howmany(watcher->settings->cpu_ms, MS_PER_SECOND);
    if (cpu_seconds && lower_rlimit(RLIMIT_CPU, cpu_seconds + SPARE_CPU_SECONDS) < 0)
        return -1;

    if (watcher->nproc_limit && lower_rlimit(RLIMIT_NPROC, watcher->nproc_limit) < 0)
        return -1;
    return 0;
}

/* Returns the number on the line "KEY NUMBER" of one of the cgroup's files; 0 without a cgroup. */
static uint64_t cgroup_counter(const struct watcher *watcher, enum cgroup_file file,
                               const char *key)
{
    if (watcher->cgroup[file] < 0)
        return 0;

    /* With a newline in front, the first line is found like any other. The last byte stays NUL. */
    char text[CGROUP_FILE_SIZE_MAX] = "\n";
    if (pread(watcher->cgroup[file], text + 1, sizeof(text) - 2, 0) < 0)
        return 0;

    autofree char *label = xformat("\n%s ", key);
    const char *line = strstr(text, label);
    if (!line)
        return 0;
    return strtoull(line + strlen(label), NULL, 10);
}

/* `who` is as for getrusage(2). */
static uint64_t rusage_cpu_ms(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);

    uint64_t seconds = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec);
    uint64_t microseconds = (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    return seconds * MS_PER_SECOND + microseconds / US_PER_MS;
}

static int compare_ids(const void *first, const void *second)
{
    const struct process *a = first;
    const struct process *b = second;
    return a->pid - b->pid;
}

/* Lists the job's processes anew, and adds up the time of those that have exited since. */
static int update_processes(struct watcher *watcher)
{
    struct processes now = {0};
    if (processes_below(getpid(), &now) < 0) {
        processes_free(&now);
        return -1;
    }
    qsort(now.items, now.count, sizeof(*now.items), compare_ids);

    for (size_t i = 0; i < watcher->processes.count; i++) {
        const struct process *old = &watcher->processes.items[i];
        const struct process *same = bsearch(old, now.items, now.count, sizeof(*old), compare_ids);
        if (!same || same->started != old->started)
            watcher->exited_cpu_ms += old->cpu_ms;
    }

    processes_free(&watcher->processes);
    watcher->processes = now;
    return 0;
}

static uint64_t cpu_used_ms(const struct watcher *watcher)
{
    uint64_t running_ms = 0;
    uint64_t reaped_ms = rusage_cpu_ms(RUSAGE_CHILDREN);
    for (size_t i = 0; i < watcher->processes.count; i++) {
        running_ms += watcher->processes.items[i].cpu_ms;
        reaped_ms += watcher->processes.items[i].reaped_cpu_ms;
    }

    /* The kernel adds a child's time to the parent that waits for it, but drops it if the parent
     * ignores SIGCHLD. What the watcher has seen of the exited processes covers that case. */
    uint64_t measured_ms = running_ms + MAX(reaped_ms, watcher->exited_cpu_ms);

    uint64_t cgroup_ms = cgroup_counter(watcher, CGROUP_CPU, "usage_usec") / US_PER_MS;
    return MAX(measured_ms, cgroup_ms);
}

/* Shortens the pause to the time in which the job could use up what it has left of a resource. */
static void shorten_pause(uint64_t *pause_ms, uint64_t left, uint64_t growth_per_ms)
{
    *pause_ms = MIN(*pause_ms, left / growth_per_ms);
}

static uint64_t processor_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return (uint64_t)MAX(count, 1);
}

/* Returns the limit that the kernel has enforced in the job's cgroup, if any. */
static enum job_limit limit_hit_in_cgroup(const struct watcher *watcher)
{
    if (watcher->settings->memory_mb && cgroup_counter(watcher, CGROUP_MEMORY, "oom") > 0)
        return LIMIT_MEMORY;
    if (watcher->settings->pids && cgroup_counter(watcher, CGROUP_PIDS, "max") > 0)
        return LIMIT_PIDS;
    return LIMIT_NONE;
}

/* Returns as watcher_check does. */
static int find_exceeded_limit(struct watcher *watcher, uint64_t *pause_ms)
{
    const struct job_settings *settings = watcher->settings;

    enum job_limit limit = limit_hit_in_cgroup(watcher);
    if (limit != LIMIT_NONE)
        return limit;

    if (update_processes(watcher) < 0)
        return WATCHER_CANNOT_MEASURE;

    if (settings->pids) {
        uint64_t tasks = count_tasks(&watcher->processes);
        if (tasks > settings->pids)
            return LIMIT_PIDS;
        shorten_pause(pause_ms, settings->pids - tasks, TASKS_PER_MS);
    }

    if (settings->cpu_ms) {
        uint64_t used_ms = cpu_used_ms(watcher);
        if (used_ms > settings->cpu_ms)
            return LIMIT_CPU;
        shorten_pause(pause_ms, settings->cpu_ms - used_ms, processor_count());
    }

    uint64_t limit_kb = settings->memory_mb * KB_PER_MB;
    if (limit_kb) {
        uint64_t used_kb = memory_used_kb(&watcher->processes, &watcher->unowned, limit_kb);
        if (used_kb > limit_kb)
            return LIMIT_MEMORY;
        shorten_pause(pause_ms, limit_kb - used_kb, KB_PER_MS);
    }

    return LIMIT_NONE;
}

int watcher_check(struct watcher *watcher)
{
    uint64_t pause_ms = PAUSE_MAX_MS;
    uint64_t cpu_before_ms = rusage_cpu_ms(RUSAGE_SELF);

    /* Processes are read one by one, so the time or the memory that one of them hands on as it
     * exits can be counted twice. Measure again before blaming the job. */
    int limit = find_exceeded_limit(watcher, &pause_ms);
    if (limit == LIMIT_CPU || limit == LIMIT_MEMORY)
        limit = find_exceeded_limit(watcher, &pause_ms);

    uint64_t work_ms = rusage_cpu_ms(RUSAGE_SELF) - cpu_before_ms;
    pause_ms = MAX(pause_ms, work_ms * PAUSE_PER_WORK);
    pause_ms = MAX(pause_ms, PAUSE_MIN_MS);
    pause_ms = MIN(pause_ms, PAUSE_MAX_MS);

    watcher->next_check_at = io_clock_ms() + (int64_t)pause_ms;
    return limit;
}
