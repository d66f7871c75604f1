#include "project/snapshot/scan_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef EXFAT_SUPER_MAGIC
#define EXFAT_SUPER_MAGIC 0x2011BAB0
#endif

enum {
    TICK_NS = 100 * 1000 * 1000,
    SECOND_NS = 1000 * 1000 * 1000
};

void scan_fail(struct scan *scan, const struct error *err)
{
    pthread_mutex_lock(&scan->lock);
    if (!scan->failed)
        *scan->err = *err;
    scan->failed = true;
    scan->stopped = true;
    pthread_mutex_unlock(&scan->lock);
}

enum scan_trouble scan_trouble(struct scan *scan, const char *path)
{
    struct error err;
    if (errno == ENOENT)
        return SCAN_VANISHED;
    /* These are no fault of the file, and would leave a snapshot with holes all over. */
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOSYS) {
        error_set_errno(&err, "cannot read %.1000s", *path ? path : scan->request->project);
        scan_fail(scan, &err);
    }
    return SCAN_UNREADABLE;
}

void scan_set_status(struct entry *entry, const struct stat *info)
{
    entry->mode = info->st_mode;
    entry->size = S_ISDIR(info->st_mode) ? 0 : (uint64_t)info->st_size;
    entry->inode = info->st_ino;
    entry->mtime = info->st_mtim;
    entry->ctime = info->st_ctim;
}

enum scan_medium scan_medium(int fd)
{
    struct statfs info;
    switch (fstatfs(fd, &info) == 0 ? (uint32_t)info.f_type : 0) {
    case TMPFS_MAGIC: /* a write to a page that was mapped by a read leaves no trace */
    case RAMFS_MAGIC:
    case MSDOS_SUPER_MAGIC: /* the ctime is the mtime */
    case EXFAT_SUPER_MAGIC:
        return MEDIUM_UNSTAMPED;
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case DEVPTS_SUPER_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case BPF_FS_MAGIC:
    case EFIVARFS_MAGIC:
        return MEDIUM_KERNEL;
    default:
        return MEDIUM_PLAIN;
    }
}

struct member {
    const struct scan_crew *crew;
    unsigned number;
    pthread_t thread;
};

static void *run_member(void *data)
{
    const struct member *member = data;
    member->crew->work(member->crew->job, member->number);
    return NULL;
}

static bool ends_within_tick(pthread_t thread)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + TICK_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + TICK_NS) % SECOND_NS;
    return pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT;
}

void scan_together(const struct scan_crew *crew, size_t wanted)
{
    struct member members[SCAN_THREADS_MAX];
    cpu_set_t allowed;
    size_t cores =
        sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : wanted;
    unsigned started = 0;
    for (; started < wanted && started < cores && started < COUNT(members); started++) {
        members[started] = (struct member){.crew = crew, .number = started};
        if (pthread_create(&members[started].thread, NULL, run_member, &members[started]) != 0)
            break;
    }
    if (wanted && !started)
        crew->work(crew->job, 0);
    for (unsigned i = 0; i < started; i++)
        while (!ends_within_tick(members[i].thread))
            crew->tick(crew->job);
}

static int run_steps(struct scan *scan, struct catalog *catalog)
{
    uint64_t budget = scan->request->budget;
    bool is_complete = scan_walk(scan, catalog);
    if (scan->failed)
        return -1;
    if (!is_complete || (budget && scan->bytes > budget))
        return scan_refuse(scan, catalog, is_complete);
    scan_read(scan, catalog);
    return scan->failed ? -1 : 0;
}

int scan_run(const struct scan_request *request, struct catalog *catalog, struct error *err)
{
    autoclose int project = scan_open_folder(AT_FDCWD, request->project, O_PATH);
    if (project < 0 && errno != ENOENT)
        return fail_errno(err, "cannot read %s", request->project);
    struct scan scan = {
        .request = request, .project = project, .lock = PTHREAD_MUTEX_INITIALIZER, .err = err};
    autocatalog struct catalog made = {0};
    int result = run_steps(&scan, &made);
    scan_lock_again(&scan);
    if (result < 0)
        return -1;
    *catalog = made;
    made = (struct catalog){0};
    return 0;
}
