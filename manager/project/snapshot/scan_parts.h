/* The steps of a scan: list the scope, weigh it against the budget, read what has changed. */
#pragma once

#include "project/snapshot/scan.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum {
    SCAN_PATH_MAX = 32768,
    SCAN_ENTRIES_MAX = 5000000,
    SCAN_THREADS_MAX = 8,
};

struct unlocked {
    char *path;
    mode_t mode;
};

struct scan {
    const struct scan_request *request;
    int project; /* O_PATH; -1 if it is missing */
    _Atomic uint64_t files, bytes;
    atomic_bool stopped;

    pthread_mutex_t lock; /* for the rest */
    bool failed;
    struct error *err;
    struct unlocked *unlocked; /* folders, each after those above it */
    size_t unlocked_count;
};

/* scan.c */

/* Stops all threads. The first error counts. */
void scan_fail(struct scan *scan, const struct error *err);

/* What a failed call on `path` means, from errno. Anything else is an error that stops the scan. */
enum scan_trouble {
    SCAN_VANISHED,
    SCAN_UNREADABLE,
};
enum scan_trouble scan_trouble(struct scan *scan, const char *path);

void scan_set_status(struct entry *entry, const struct stat *info);

enum scan_medium {
    MEDIUM_PLAIN,
    MEDIUM_UNSTAMPED, /* a file can change there and keep its ctime */
    MEDIUM_KERNEL,    /* as in a chroot: reading has effects, and may never end */
};
enum scan_medium scan_medium(int fd);

/* Runs `work` on up to `wanted` threads, numbered from 0, and `tick` on this one meanwhile. */
struct scan_crew {
    void (*work)(void *job, unsigned number);
    void (*tick)(void *job);
    void *job;
};
void scan_together(const struct scan_crew *crew, size_t wanted);

/* scan_open.c: all return -1 with errno. */

/* Opens a folder by a path of any length, without links. */
int scan_open_folder(int from, const char *path, int flags);

/* Opens a folder to list it, and unlocks it until scan_lock_again if that is needed and allowed. */
int scan_enter(struct scan *scan, int from, const char *name, const char *path, mode_t mode);
void scan_lock_again(struct scan *scan);

int scan_open_file(struct scan *scan, int folder, const char *name);

/* scan_walk.c: lists entries with their status, and counts them in `files` and `bytes`. Returns
 * false if it gave up, past the budget or a cap. */
bool scan_walk(struct scan *scan, struct catalog *catalog);

/* scan_budget.c */
int scan_refuse(const struct scan *scan, const struct catalog *catalog, bool is_complete);

/* scan_read.c: gives each entry its digest, and drops those that have vanished. */
void scan_read(struct scan *scan, struct catalog *catalog);
