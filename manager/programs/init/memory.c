#include "programs/init/memory.h"

#include "base/files.h"
#include "base/text.h"
#include "session/protocol/limits.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    REPORT_MAX = 1 << 20,
    ENTRIES_MAX = 1 << 16,
    MEMFDS_MAX = 4096
};

struct held {
    uint64_t private_kb, shared_kb;
};

/* The memfds that a job has open, each counted once. */
struct memfds {
    ino_t seen[MEMFDS_MAX];
    size_t count;
    uint64_t kb;
};

static uint64_t stored_kb(const struct stores *stores)
{
    uint64_t bytes = 0;
    struct statfs folder;
    struct shm_info segments = {0};
    strv_each (path, &stores->folders)
        if (statfs(path, &folder) == 0)
            bytes += (folder.f_blocks - folder.f_bfree) * (uint64_t)folder.f_bsize;
    if (stores->segments && shmctl(0, SHM_INFO, (struct shmid_ds *)&segments) >= 0)
        bytes += (segments.shm_rss + segments.shm_swp) * (uint64_t)getpagesize();
    return bytes / 1024;
}

void memory_find_stores(const struct job_spec *spec, struct stores *stores)
{
    autostrv struct strv known = {0};
    strv_extend(&known, &spec->host_tmpfs);
    limits_list_tmpfs(&known, &stores->folders);
    stores->segments = true;
    stores->lowest_kb = stored_kb(stores);
}

/* Once its first thread has exited, a process shows its memory only under the others. */
static char *proc_folder(const struct process *process)
{
    autofree char *tasks = xformat("/proc/%d/task", process->pid);
    autoclose int folder = process->state == 'Z' ? dir_open(AT_FDCWD, tasks) : -1;
    autostrv struct strv threads = {0};
    if (folder >= 0)
        dir_list(folder, ENTRIES_MAX, &threads);
    strv_each (thread, &threads)
        if (strtol(thread, NULL, 10) != process->pid)
            return xformat("%s/%s", tasks, thread);
    return xformat("/proc/%d", process->pid);
}

static uint64_t field(const struct buf *report, const char *label)
{
    const char *at = strstr(buf_text(report), label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* With `divided`, a page that several processes share is split among them. That walks the page
 * tables, and a process that is not dumpable refuses it. */
static void add_held(const char *folder, bool divided, struct held *held)
{
    autofree char *rollup = xformat("%s/smaps_rollup", folder);
    autofree char *status = xformat("%s/status", folder);
    autobuf struct buf report = {0};
    if (divided && file_read(AT_FDCWD, rollup, REPORT_MAX, &report) == 0) {
        held->private_kb += field(&report, "\nPss_Anon:") + field(&report, "\nSwapPss:");
        held->shared_kb += field(&report, "\nPss_Shmem:");
    } else if (file_read(AT_FDCWD, status, REPORT_MAX, &report) == 0) {
        held->private_kb += field(&report, "\nRssAnon:") + field(&report, "\nVmSwap:");
        held->shared_kb += field(&report, "\nRssShmem:");
    }
}

static void add_memfds(const char *folder, struct memfds *memfds)
{
    autofree char *path = xformat("%s/fd", folder);
    autoclose int fds = dir_open(AT_FDCWD, path);
    autostrv struct strv names = {0};
    if (fds >= 0)
        dir_list(fds, ENTRIES_MAX, &names);
    strv_each (name, &names) {
        char target[sizeof("/memfd:")] = "";
        struct stat info;
        if (readlinkat(fds, name, target, sizeof(target) - 1) < 0 || !text_is(target, "/memfd:") ||
            fstatat(fds, name, &info, 0) < 0)
            continue;
        size_t i = 0;
        while (i < memfds->count && memfds->seen[i] != info.st_ino)
            i++;
        if (i < memfds->count)
            continue;
        if (i < MEMFDS_MAX)
            memfds->seen[memfds->count++] = info.st_ino;
        memfds->kb += (uint64_t)info.st_blocks / 2;
    }
}

/* Between vfork and exec, a child shows all of its parent's memory as its own. */
static bool borrows_memory(const struct process *process)
{
    return process->state != 'Z' &&
           syscall(SYS_kcmp, process->pid, process->parent, KCMP_VM, 0, 0) == 0;
}

static uint64_t total_kb(const struct processes *tree, bool divided, uint64_t in_files_kb)
{
    struct held held = {0};
    for (const struct process *each = tree->items; each < tree->items + tree->count; each++) {
        autofree char *folder = proc_folder(each);
        if (!divided || !borrows_memory(each))
            add_held(folder, divided, &held);
    }
    /* Shared pages that are mapped are often the very pages of those files. */
    return held.private_kb + MAX(held.shared_kb, in_files_kb);
}

uint64_t memory_used(const struct processes *tree, struct stores *stores, uint64_t limit_kb)
{
    autofree struct memfds *memfds = xalloc(sizeof(*memfds));
    for (const struct process *each = tree->items; each < tree->items + tree->count; each++) {
        autofree char *folder = proc_folder(each);
        add_memfds(folder, memfds);
    }
    uint64_t stored = stored_kb(stores);
    stores->lowest_kb = MIN(stores->lowest_kb, stored);
    uint64_t in_files = stored - stores->lowest_kb + memfds->kb;
    uint64_t estimate = total_kb(tree, false, in_files);
    return estimate <= limit_kb ? estimate : total_kb(tree, true, in_files);
}
