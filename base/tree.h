/* Walking, removing and measuring a directory tree.
 *
 * A box decides what its trees look like, so nothing here follows a symbolic link, and both the
 * depth of a walk and the size of a directory have a limit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* A file, link or directory that the walk has reached. It lasts until the walk has left it. */
struct tree_entry {
    int dir;                   /* the directory that holds it, for *at() calls; see `by_path` */
    const char *name;          /* its name in `dir`; for the top, the name given to tree_walk */
    const char *path;          /* the top's name, joined with `relative` */
    const char *relative;      /* its path below the top; "" for the top */
    int depth;                 /* 0 for the top */
    struct stat info;          /* as from lstat(2); see `skip_stat` */
    struct tree_entry *parent; /* NULL for the top */

    /* Only for directories. */
    int fd;             /* the open directory, from `enter` on; -1 before */
    size_t count;       /* how many entries it has, from `enter` on */
    size_t max_entries; /* starts as the visitor's; `visit` may change it, as for a budget */

    /* Free for the visitor, such as for state that children read from `parent->data`. */
    void *data;
};

/* What a callback returns. TREE_STOP is -1, so `return fail(err, ...)` ends the walk. */
enum {
    TREE_STOP = -1,
    TREE_CONTINUE = 0,
    TREE_SKIP = 1, /* from `visit` or `enter`: pass over this directory's entries, and `leave` */
};

enum tree_problem {
    TREE_CANNOT_STAT, /* `info` is not valid, and `visit` is not called */
    TREE_TOO_DEEP,    /* a directory at `max_depth`; errno is ELOOP */
    TREE_CANNOT_OPEN,
    TREE_CANNOT_LIST, /* errno is EFBIG if it has more than `max_entries` */
};

/* For each entry the order is: stat, `visit`. For a directory it goes on: check the depth, open,
 * list, `enter`, the entries in order of name, `leave`. Any callback may be NULL. */
struct tree_visitor {
    int (*visit)(struct tree_entry *entry, void *context);
    int (*enter)(struct tree_entry *directory, void *context);
    int (*leave)(struct tree_entry *directory, void *context);

    /* Called, with errno set, when a step fails. Returns TREE_STOP, or else the walk goes on with
     * the next entry. Without this callback, every problem ends the walk. */
    int (*on_problem)(struct tree_entry *entry, enum tree_problem problem, void *context);

    /* Called for an entry's `data`, unless that is NULL, however the walk leaves the entry. */
    void (*free_data)(void *data);

    int max_depth;      /* a directory at this depth is visited, but not opened */
    size_t max_entries; /* in one directory */

    /* Normally the walk holds one descriptor for each level. With this it holds none, and reaches
     * each entry by its `path`, so the depth is limited by PATH_MAX (ENAMETOOLONG) and not by the
     * number of descriptors. Below the top, `dir` is then -1; `fd` is open only during `enter`. */
    bool by_path;

    /* For speed: `info` holds only the type in `st_mode`, taken from the directory entry. */
    bool skip_stat;

    /* For speed: the entries come in the file system's order. */
    bool unsorted;
};

/* Two usual choices for `on_problem`. The first goes on after any problem. The second goes on only
 * if the entry does not exist, as when another process has just removed it. */
int tree_skip_problem(struct tree_entry *entry, enum tree_problem problem, void *context);
int tree_skip_missing(struct tree_entry *entry, enum tree_problem problem, void *context);

/* Walks `name` in `dir`, and everything below it. A directory is listed whole before its entries
 * are visited, so a visitor may remove or add entries.
 *
 * Returns 0, or -1 if the walk was stopped. errno is then as the callback or the problem left it.
 */
int tree_walk(int dir, const char *name, const struct tree_visitor *visitor, void *context);

/* Removes `name` and everything below it, however deep it is and whatever its modes are. A missing
 * one is not an error. Returns 0, or -1 with errno. */
int tree_remove(int dir, const char *name);

struct tree_usage {
    uint64_t bytes; /* on disk */
    uint64_t files; /* regular ones */
};

/* Adds `name` and everything below it to `usage`. What cannot be read, or lies too deep, counts as
 * nothing. Fails with ETIMEDOUT once io_clock_ms passes `deadline`. */
int tree_measure(int dir, const char *name, int64_t deadline, struct tree_usage *usage);
