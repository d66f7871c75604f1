#include "project/gitsync/stamp.h"

#include "base/text.h"
#include "base/tree.h"
#include "project/gitsync/write.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    DEPTH_MAX = 64,
    ENTRIES_MAX = 1 << 20,
    COARSEST_SECONDS = 2, /* the step of file systems that keep no fractions of a second */
};

/* The constants of the FNV-1a hash. It only has to notice changes: a box that forges a stamp keeps
 * nothing but its own work from the host. */
#define FNV_START 0xcbf29ce484222325ULL
#define FNV_PRIME 0x100000001b3ULL

struct sum {
    const struct pass *pass;
    uint64_t value;
    bool is_racy;
    struct timespec now;
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    for (size_t shift = 0; shift < sizeof(value) * CHAR_BIT; shift += CHAR_BIT)
        hash = (hash ^ (uint8_t)(value >> shift)) * FNV_PRIME;
    return hash;
}

static bool is_past(struct timespec time, struct timespec now)
{
    if (time.tv_nsec == 0)
        time.tv_sec += COARSEST_SECONDS;

    if (time.tv_sec != now.tv_sec)
        return time.tv_sec < now.tv_sec;
    return time.tv_nsec < now.tv_nsec;
}

/* Adding makes the result independent of the order in which the files are listed. */
static void add_file(struct sum *sum, const char *path, const struct stat *info)
{
    const int64_t numbers[] = {
        (int64_t)info->st_ino, info->st_mode,         info->st_size,
        info->st_mtim.tv_sec,  info->st_mtim.tv_nsec,
    };

    uint64_t hash = FNV_START;
    for (const char *at = path; *at; at++)
        hash = (hash ^ (uint8_t)*at) * FNV_PRIME;
    for (size_t i = 0; i < COUNT(numbers); i++)
        hash = mix(hash, (uint64_t)numbers[i]);
    sum->value += hash;

    if (!is_past(info->st_mtim, sum->now))
        sum->is_racy = true;
}

static struct sum sum_begin(const struct pass *pass)
{
    struct sum sum = {.pass = pass};
    clock_gettime(CLOCK_REALTIME_COARSE, &sum.now);
    return sum;
}

static struct stamp sum_end(const struct sum *sum)
{
    struct stamp stamp = {0};
    if (!sum->is_racy)
        snprintf(stamp.text, sizeof(stamp.text), "%016" PRIx64, sum->value);
    return stamp;
}

/* Whether a directory holds anything that is synced. `path` is relative to the git folder. */
static bool is_synced_folder(const char *path)
{
    static const char *const synced[] = {
        "refs",    "refs/*", "reftable",     "logs",         "logs/refs", "hooks",
        "hooks/*", "info",   "rebase-merge", "rebase-apply", "sequencer", NULL,
    };

    if (!*path || text_is(path, "worktrees"))
        return true;
    if (!text_starts(path, "worktrees/"))
        return git_key_matches(path, synced);

    /* A worktree's folder has the same layout. */
    const char *rest = strchr(path + strlen("worktrees/"), '/');
    return !rest || git_key_matches(rest + 1, synced);
}

static int visit(struct tree_entry *entry, void *context)
{
    struct sum *sum = context;

    if (!S_ISDIR(entry->info.st_mode)) {
        if (!text_ends(entry->name, ".lock") && !text_ends(entry->name, ".sample"))
            add_file(sum, entry->relative, &entry->info);
        return TREE_CONTINUE;
    }

    if (!is_synced_folder(entry->relative))
        return TREE_SKIP;

    /* Before the listing, so that no file can appear unnoticed. */
    if (sum->pass->watch)
        sum->pass->watch(sum->pass->watch_data, entry->path);
    return TREE_CONTINUE;
}

/* Mostly git has just removed a temporary file. */
static int on_problem(struct tree_entry *entry, enum tree_problem problem, void *context)
{
    (void)entry;
    (void)problem;

    struct sum *sum = context;
    sum->is_racy = true;
    return TREE_CONTINUE;
}

struct stamp stamp_of_git_folder(const struct pass *pass, const char *dir)
{
    static const struct tree_visitor visitor = {
        .visit = visit,
        .on_problem = on_problem,
        .max_depth = DEPTH_MAX,
        .max_entries = ENTRIES_MAX,
        .unsorted = true,
    };

    struct sum sum = sum_begin(pass);
    tree_walk(AT_FDCWD, dir, &visitor, &sum);
    return sum_end(&sum);
}

struct stamp stamp_of_file(int dir, const char *path)
{
    struct stat info;
    write_expect(dir, path, &info);

    struct sum sum = sum_begin(NULL);
    add_file(&sum, path, &info);
    return sum_end(&sum);
}

bool stamp_matches(const struct stamp *stamp, const char *known)
{
    return *stamp->text && text_is(stamp->text, known);
}
