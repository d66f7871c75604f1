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

/* How the link to a memfd in /proc/PID/fd begins. */
#define MEMFD_PREFIX "/memfd:"

enum {
    BYTES_PER_KB = 1024,
    PROC_FILE_SIZE_MAX = 1 << 20,
    PROC_ENTRIES_MAX = 1 << 16,
    MEMFDS_MAX = 4096,
};

enum accuracy {
    ESTIMATE, /* RSS: a page counts in full for each process that has it */
    PRECISE,  /* PSS: a page is divided among them, for which the kernel walks the page tables */
};

/* What processes have mapped, in memory or in swap. */
struct mapped {
    uint64_t private_kb;
    uint64_t shared_kb;
};

/* The memfds that a job has open. Each counts once, as long as there is room to remember it. */
struct memfds {
    ino_t inodes[MEMFDS_MAX];
    size_t count;
    uint64_t total_kb;
};

static uint64_t unowned_total_kb(const struct unowned_memory *unowned)
{
    uint64_t bytes = 0;

    strv_each (path, &unowned->tmpfs_paths) {
        struct statfs tmpfs;
        if (statfs(path, &tmpfs) == 0)
            bytes += (tmpfs.f_blocks - tmpfs.f_bfree) * (uint64_t)tmpfs.f_bsize;
    }

    struct shm_info segments = {0};
    if (shmctl(0, SHM_INFO, (struct shmid_ds *)&segments) >= 0)
        bytes += (segments.shm_rss + segments.shm_swp) * (uint64_t)getpagesize();

    return bytes / BYTES_PER_KB;
}

void memory_track_unowned(const struct job_spec *spec, struct unowned_memory *unowned)
{
    /* Listing the host's devices as known leaves only the box's own. */
    autostrv struct strv known_devices = {0};
    strv_extend(&known_devices, &spec->host_tmpfs);
    limits_list_tmpfs(&known_devices, &unowned->tmpfs_paths);

    unowned->is_tracked = true;
    unowned->lowest_kb = unowned_total_kb(unowned);
}

static uint64_t unowned_growth_kb(struct unowned_memory *unowned)
{
    if (!unowned->is_tracked)
        return 0;

    uint64_t total_kb = unowned_total_kb(unowned);
    unowned->lowest_kb = MIN(unowned->lowest_kb, total_kb);
    return total_kb - unowned->lowest_kb;
}

static bool is_zombie(const struct process *process)
{
    return process->state == 'Z';
}

/* Returns the directory in /proc that describes a process. Once its first thread has exited, it
 * looks like a zombie, and shows its memory and descriptors only under its other threads. */
static char *proc_directory(const struct process *process)
{
    if (is_zombie(process)) {
        autofree char *tasks = xformat("/proc/%d/task", process->pid);
        autostrv struct strv threads = {0};
        dir_list_at(AT_FDCWD, tasks, PROC_ENTRIES_MAX, &threads);

        strv_each (thread, &threads) {
            if (strtol(thread, NULL, 10) != process->pid)
                return xformat("%s/%s", tasks, thread);
        }
    }
    return xformat("/proc/%d", process->pid);
}

/* Returns the number after `label`, or 0 if there is none. */
static uint64_t parse_field(const struct buf *text, const char *label)
{
    const char *found = strstr(buf_text(text), label);
    if (!found)
        return 0;
    return strtoull(found + strlen(label), NULL, 10);
}

/* Returns false if the file cannot be read, as for a process that is not dumpable. */
static bool add_pss(const char *directory, struct mapped *mapped)
{
    autofree char *path = xformat("%s/smaps_rollup", directory);
    autobuf struct buf text = {0};
    if (file_read(AT_FDCWD, path, PROC_FILE_SIZE_MAX, &text) < 0)
        return false;

    mapped->private_kb += parse_field(&text, "\nPss_Anon:") + parse_field(&text, "\nSwapPss:");
    mapped->shared_kb += parse_field(&text, "\nPss_Shmem:");
    return true;
}

static void add_rss(const char *directory, struct mapped *mapped)
{
    autofree char *path = xformat("%s/status", directory);
    autobuf struct buf text = {0};
    if (file_read(AT_FDCWD, path, PROC_FILE_SIZE_MAX, &text) < 0)
        return;

    mapped->private_kb += parse_field(&text, "\nRssAnon:") + parse_field(&text, "\nVmSwap:");
    mapped->shared_kb += parse_field(&text, "\nRssShmem:");
}

/* Between vfork and exec, a child shows all of its parent's memory as its own. */
static bool uses_parents_memory(const struct process *process)
{
    if (is_zombie(process))
        return false;
    return syscall(SYS_kcmp, process->pid, process->parent, KCMP_VM, 0, 0) == 0;
}

static void add_process(const struct process *process, enum accuracy accuracy,
                        struct mapped *mapped)
{
    autofree char *directory = proc_directory(process);

    if (accuracy == PRECISE) {
        if (uses_parents_memory(process))
            return;
        if (add_pss(directory, mapped))
            return;
    }
    add_rss(directory, mapped);
}

/* `in_files_kb` is what the job keeps in tmpfs, System V segments and memfds. */
static uint64_t total_used_kb(const struct processes *tree, enum accuracy accuracy,
                              uint64_t in_files_kb)
{
    struct mapped mapped = {0};
    for (size_t i = 0; i < tree->count; i++)
        add_process(&tree->items[i], accuracy, &mapped);

    /* The mapped shared pages are often the pages of those very files, so they are not added. */
    return mapped.private_kb + MAX(mapped.shared_kb, in_files_kb);
}

static bool is_memfd(int fd_directory, const char *name)
{
    char start[sizeof(MEMFD_PREFIX)] = "";
    if (readlinkat(fd_directory, name, start, sizeof(start) - 1) < 0)
        return false;
    return text_is(start, MEMFD_PREFIX);
}

static void count_memfd(const struct stat *info, struct memfds *memfds)
{
    for (size_t i = 0; i < memfds->count; i++) {
        if (memfds->inodes[i] == info->st_ino)
            return;
    }

    if (memfds->count < MEMFDS_MAX)
        memfds->inodes[memfds->count++] = info->st_ino;
    memfds->total_kb += (uint64_t)info->st_blocks * S_BLKSIZE / BYTES_PER_KB;
}

static void add_open_memfds(const struct process *process, struct memfds *memfds)
{
    autofree char *directory = proc_directory(process);
    autofree char *path = xformat("%s/fd", directory);
    autoclose int fd_directory = dir_open(AT_FDCWD, path);
    if (fd_directory < 0)
        return;

    autostrv struct strv names = {0};
    dir_list(fd_directory, PROC_ENTRIES_MAX, &names);

    strv_each (name, &names) {
        if (!is_memfd(fd_directory, name))
            continue;

        struct stat info;
        if (fstatat(fd_directory, name, &info, 0) == 0)
            count_memfd(&info, memfds);
    }
}

uint64_t memory_used_kb(const struct processes *tree, struct unowned_memory *unowned,
                        uint64_t limit_kb)
{
    autofree struct memfds *memfds = xalloc(sizeof(*memfds));
    for (size_t i = 0; i < tree->count; i++)
        add_open_memfds(&tree->items[i], memfds);
    uint64_t in_files_kb = unowned_growth_kb(unowned) + memfds->total_kb;

    uint64_t estimate_kb = total_used_kb(tree, ESTIMATE, in_files_kb);
    if (estimate_kb <= limit_kb)
        return estimate_kb;
    return total_used_kb(tree, PRECISE, in_files_kb);
}
