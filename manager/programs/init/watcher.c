#include "programs/init/watcher.h"

#include "base/io.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    PAUSE_MIN_MS = 20,
    PAUSE_MAX_MS = 500,
    PAUSE_PER_WORK = 10, /* a large tree is looked at less often */
    /* About as fast as a job grows. */
    KB_PER_MS = 2048,
    TASKS_PER_MS = 2,
    /* The kernel's limits lie beyond the watcher's, which can say what happened. */
    SPARE_CPU_SECONDS = 2,
    SPARE_TASKS = 256,
    SPARE_TASKS_SHARED = 1024 /* the box's other jobs count against it too */
};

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
    return uname(&system) == 0 && strverscmp(system.release, "5.14") >= 0;
}

void watcher_begin(struct watcher *watcher, const struct job_spec *spec)
{
    const struct job_settings *settings = watcher->settings = &spec->settings;
    watcher->look_at = job_is_watched(settings) ? io_clock_ms() + PAUSE_MIN_MS : -1;
    /* A cgroup knows whose pages those are. */
    if (settings->memory_mb && settings->confined && watcher->cgroup[CGROUP_PROCS] < 0)
        memory_find_stores(spec, &watcher->stores);
    if (settings->pids && settings->confined && nproc_is_per_namespace()) {
        autoprocesses struct processes box = {0};
        processes_below(1, &box);
        watcher->tasks_max =
            count_tasks(&box) + settings->pids + (getpid() == 1 ? SPARE_TASKS : SPARE_TASKS_SHARED);
    }
}

static int lower(int resource, uint64_t most)
{
    struct rlimit now;
    if (getrlimit(resource, &now) < 0)
        return -1;
    return setrlimit(resource, &(struct rlimit){MIN(now.rlim_cur, most), MIN(now.rlim_max, most)});
}

int watcher_enter(const struct watcher *watcher)
{
    uint64_t cpu_ms = watcher->settings->cpu_ms;
    if (watcher->cgroup[CGROUP_PROCS] >= 0 && write(watcher->cgroup[CGROUP_PROCS], "0", 1) < 0)
        return -1;
    if (cpu_ms && lower(RLIMIT_CPU, (cpu_ms + 999) / 1000 + SPARE_CPU_SECONDS) < 0)
        return -1;
    return watcher->tasks_max ? lower(RLIMIT_NPROC, watcher->tasks_max) : 0;
}

/* The number on the line `name` of one of the cgroup's files; 0 without a cgroup. */
static uint64_t cgroup_count(const struct watcher *watcher, enum cgroup_file file, const char *name)
{
    char text[1024] = "\n";
    autofree char *label = xformat("\n%s ", name);
    if (watcher->cgroup[file] < 0 ||
        pread(watcher->cgroup[file], text + 1, sizeof(text) - 2, 0) < 0)
        return 0;
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static int by_id(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static uint64_t spent_ms(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

/* The kernel adds a child's time to the parent that waits for it, but drops it where the parent
 * ignores SIGCHLD. What the watcher has seen of each process covers those. */
static uint64_t cpu_used(struct watcher *watcher, const struct processes *tree)
{
    const struct processes *seen = &watcher->seen;
    for (const struct process *old = seen->items; old < seen->items + seen->count; old++) {
        const struct process *now = bsearch(old, tree->items, tree->count, sizeof(*old), by_id);
        if (!now || now->started != old->started)
            watcher->departed_ms += old->cpu_ms;
    }
    uint64_t own = 0, waited_for = spent_ms(RUSAGE_CHILDREN);
    for (const struct process *each = tree->items; each < tree->items + tree->count; each++) {
        own += each->cpu_ms;
        waited_for += each->reaped_cpu_ms;
    }
    uint64_t charged = cgroup_count(watcher, CGROUP_CPU, "usage_usec") / 1000;
    return MAX(own + MAX(waited_for, watcher->departed_ms), charged);
}

/* Shortens `pause` to the time in which the job could use up what it has left. */
static bool passes(uint64_t used, uint64_t limit, uint64_t per_ms, uint64_t *pause)
{
    if (used <= limit)
        *pause = MIN(*pause, (limit - used) / per_ms);
    return used > limit;
}

static int measure(struct watcher *watcher, uint64_t *pause)
{
    const struct job_settings *settings = watcher->settings;
    if (cgroup_count(watcher, CGROUP_MEMORY, "oom") && settings->memory_mb)
        return LIMIT_MEMORY;
    if (cgroup_count(watcher, CGROUP_PIDS, "max") && settings->pids)
        return LIMIT_PIDS;
    autoprocesses struct processes tree = {0};
    if (processes_below(getpid(), &tree) < 0)
        return -1;
    qsort(tree.items, tree.count, sizeof(*tree.items), by_id);
    uint64_t cpu_ms = cpu_used(watcher, &tree), tasks = count_tasks(&tree);
    processes_free(&watcher->seen);
    watcher->seen = tree;
    tree = (struct processes){0};
    if (settings->pids && passes(tasks, settings->pids, TASKS_PER_MS, pause))
        return LIMIT_PIDS;
    if (settings->cpu_ms &&
        passes(cpu_ms, settings->cpu_ms, (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), pause))
        return LIMIT_CPU;
    uint64_t limit_kb = settings->memory_mb * 1024;
    if (limit_kb &&
        passes(memory_used(&watcher->seen, &watcher->stores, limit_kb), limit_kb, KB_PER_MS, pause))
        return LIMIT_MEMORY;
    return LIMIT_NONE;
}

int watcher_look(struct watcher *watcher)
{
    uint64_t pause = PAUSE_MAX_MS, before = spent_ms(RUSAGE_SELF);
    int limit = measure(watcher, &pause);
    /* Processes are read one by one, so what one hands on as it exits can be counted twice. */
    if (limit == LIMIT_CPU || limit == LIMIT_MEMORY)
        limit = measure(watcher, &pause);
    uint64_t rest = MIN((spent_ms(RUSAGE_SELF) - before) * PAUSE_PER_WORK, PAUSE_MAX_MS);
    watcher->look_at = io_clock_ms() + (int64_t)MAX(MAX(pause, rest), PAUSE_MIN_MS);
    return limit;
}
