#include "tui/meter.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PROCESSES_MAX = 1 << 18,
    /* Fields of /proc/PID/stat, numbered as in proc(5). */
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FIRST_TIME = 14,
    FIELD_LAST_TIME = 17,
    FIELD_RESIDENT = 24,
};

struct process {
    pid_t pid, parent;
    uint64_t ticks, pages;
    bool counted;
};

struct processes {
    struct process *items; /* sorted by parent */
    size_t count;
};

static bool read_process(int proc, const char *name, struct process *process)
{
    char path[32], text[1024];
    uint64_t pid;
    if (!text_number(name, INT32_MAX, &pid))
        return false;
    snprintf(path, sizeof(path), "%d/stat", (int)pid);
    autoclose int file = openat(proc, path, O_RDONLY | O_CLOEXEC);
    ssize_t len = file < 0 ? -1 : read(file, text, sizeof(text) - 1);
    if (len <= 0)
        return false;
    text[len] = '\0';
    /* A process picks its own name, brackets and spaces included. */
    const char *at = strrchr(text, ')');
    *process = (struct process){.pid = (pid_t)pid};
    for (int field = FIELD_STATE; at && (at = strchr(at, ' ')); field++) {
        uint64_t value = strtoull(++at, NULL, 10);
        if (field == FIELD_PARENT)
            process->parent = (pid_t)value;
        if (field >= FIELD_FIRST_TIME && field <= FIELD_LAST_TIME)
            process->ticks += value;
        if (field == FIELD_RESIDENT) {
            process->pages = value;
            return true;
        }
    }
    return false;
}

static int by_parent(const void *a, const void *b)
{
    return ((const struct process *)a)->parent - ((const struct process *)b)->parent;
}

static void list_processes(struct processes *all)
{
    DIR *proc = opendir("/proc");
    size_t capacity = 0;
    if (!proc)
        return;
    for (const struct dirent *entry; all->count < PROCESSES_MAX && (entry = readdir(proc));) {
        if (all->count == capacity) {
            capacity = capacity ? 2 * capacity : 512;
            all->items = xresize(all->items, capacity, sizeof(struct process));
        }
        all->count += read_process(dirfd(proc), entry->d_name, &all->items[all->count]);
    }
    closedir(proc);
    if (all->count)
        qsort(all->items, all->count, sizeof(struct process), by_parent);
}

static size_t first_child(const struct processes *all, pid_t parent)
{
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all->items[middle].parent < parent)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `queue` has room for every process. The list is no snapshot, so ids that were reused meanwhile
 * could form a loop: each process counts once. */
static void add_up(struct processes *all, size_t *queue, struct meter_tree *tree)
{
    uint64_t ticks = 0, pages = 0;
    size_t count = 0;
    for (size_t i = 0; i < all->count && count == 0; i++)
        if (all->items[i].pid == tree->root) {
            all->items[i].counted = true;
            queue[count++] = i;
        }
    for (size_t done = 0; done < count; done++) {
        const struct process *process = &all->items[queue[done]];
        ticks += process->ticks;
        pages += process->pages;
        for (size_t i = first_child(all, process->pid);
             i < all->count && all->items[i].parent == process->pid; i++)
            if (!all->items[i].counted) {
                all->items[i].counted = true;
                queue[count++] = i;
            }
    }
    tree->cpu_ms = ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    tree->memory = pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

void meter_read(struct meter_tree *trees, size_t count)
{
    struct processes all = {0};
    list_processes(&all);
    autofree size_t *queue = xresize(NULL, all.count + 1, sizeof(size_t));
    for (size_t i = 0; i < count; i++)
        add_up(&all, queue, &trees[i]);
    free(all.items);
}
