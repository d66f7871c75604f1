#include "base/processes.h"

#include "base/files.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES_MAX = 1 << 22
}; /* the kernel's limit */

static bool read_process(int proc, const char *name, struct process *process)
{
    enum {
        PARENT = 4,
        GROUP = 5,
        USER_TIME = 14,
        REAPED_USER_TIME = 16,
        THREADS = 20,
        STARTED = 22,
        RESIDENT = 24
    }; /* fields of proc_pid_stat(5) */
    char text[1024] = "";
    uint64_t pid, fields[RESIDENT + 1] = {0};
    if (!text_number(name, INT32_MAX, &pid))
        return false;
    autofree char *file = xformat("%s/stat", name);
    autoclose int fd = file_open(proc, file, O_RDONLY, 0);
    char *at = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 4)
        return false;
    char state = at[2];
    at += 3;
    for (int field = PARENT; field <= RESIDENT; field++)
        fields[field] = strtoull(at, &at, 10);
    uint64_t per_second = (uint64_t)sysconf(_SC_CLK_TCK);
    *process = (struct process){
        .pid = (pid_t)pid,
        .parent = (pid_t)fields[PARENT],
        .group = (pid_t)fields[GROUP],
        .state = state,
        .started = fields[STARTED],
        .cpu_ms = (fields[USER_TIME] + fields[USER_TIME + 1]) * 1000 / per_second,
        .reaped_cpu_ms =
            (fields[REAPED_USER_TIME] + fields[REAPED_USER_TIME + 1]) * 1000 / per_second,
        .threads = fields[THREADS],
        .memory = fields[RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE),
    };
    return true;
}

static int by_parent(const void *a, const void *b)
{
    return ((const struct process *)a)->parent - ((const struct process *)b)->parent;
}

/* Moves the children of `parent` from the sorted list to `found`. */
static void take_children(struct process *all, size_t count, pid_t parent, struct processes *found)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].parent < parent)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && all[low].parent == parent && all[low].pid; low++) {
        found->items[found->count++] = all[low];
        all[low].pid = 0; /* a list read while ids are reused may hold a loop */
    }
}

/* Slow, but it needs no descriptor: any process of the same user can take those away by prlimit.
 * A keeper ends all that it finds and looks again, so the first cluster of ids will do for it. */
static void find_own_children(struct processes *found)
{
    enum {
        CLUSTER_GAP = 4096
    };
    siginfo_t unused;
    for (pid_t pid = 2, end = PROCESSES_MAX, self = getpid(); pid < end; pid++) {
        if (waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
            continue;
        found->items = xresize(found->items, found->count + 1, sizeof(*found->items));
        found->items[found->count++] = (struct process){pid, self, .group = getpgid(pid)};
        if (self != 1)
            end = pid + CLUSTER_GAP;
    }
}

/* Sorted by parent. */
static void read_all(struct processes *all)
{
    autoclose int proc = dir_open(AT_FDCWD, "/proc");
    autostrv struct strv names = {0};
    if (proc >= 0)
        dir_list(proc, PROCESSES_MAX, &names);
    *all = (struct processes){xresize(NULL, names.count, sizeof(*all->items)), 0};
    strv_each (name, &names)
        all->count += read_process(proc, name, &all->items[all->count]);
    qsort(all->items, all->count, sizeof(*all->items), by_parent);
}

static void take_descendants(struct processes *all, pid_t ancestor, struct processes *found)
{
    *found = (struct processes){xresize(NULL, all->count, sizeof(*all->items)), 0};
    take_children(all->items, all->count, ancestor, found);
    for (size_t i = 0; i < found->count; i++)
        take_children(all->items, all->count, found->items[i].pid, found);
}

int processes_below(pid_t ancestor, struct processes *found)
{
    autoprocesses struct processes all = {0};
    read_all(&all);
    take_descendants(&all, ancestor, found);
    if (!all.count && ancestor == getpid())
        find_own_children(found);
    return all.count ? 0 : -1;
}

static void add_usage(struct process_tree *tree, const struct process *process)
{
    tree->cpu_ms += process->cpu_ms + process->reaped_cpu_ms;
    tree->memory += process->memory;
}

void processes_measure(struct process_tree *trees, size_t count)
{
    autoprocesses struct processes all = {0};
    read_all(&all);
    for (struct process_tree *tree = trees; tree < trees + count; tree++) {
        autoprocesses struct processes below = {0};
        *tree = (struct process_tree){.root = tree->root};
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].pid == tree->root)
                add_usage(tree, &all.items[i]);
        take_descendants(&all, tree->root, &below);
        for (size_t i = 0; i < below.count; i++)
            add_usage(tree, &below.items[i]);
    }
}

void processes_free(struct processes *found)
{
    free(found->items);
    *found = (struct processes){0};
}
