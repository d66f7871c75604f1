/* The result of a search: the host-runs files in one state of a project. */
#pragma once

#include "project/hostruns/list.h"
#include "project/store/catalog.h"

/* How a file is interpreted. That decides where it can lead a search, and which changes matter. */
enum hostruns_kind {
    HOSTRUNS_PLAIN,
    HOSTRUNS_GIT_CONFIG,
    HOSTRUNS_GIT_POINTER,   /* a `.git` file, which holds "gitdir: PATH" */
    HOSTRUNS_GIT_COMMONDIR, /* a `commondir` file, which holds the path of a git directory */
};

struct hostruns_file {
    struct entry entry; /* of anything but a directory; the set owns its path */
    enum hostruns_kind kind;
    const char *why;                  /* for the user; valid as long as the list is */
    const struct hostruns_rule *rule; /* NULL for git's files */
    char *cause; /* the path of the symlink or git file that led the search here, or NULL */
};

struct hostruns_file_set {
    struct hostruns_file *items;
    size_t count;
    size_t capacity;
    bool is_cut; /* the search has hit a limit, so files may be missing */
};

/* Appends a file, and takes ownership of its path and its cause. */
void hostruns_file_set_add(struct hostruns_file_set *set, const struct hostruns_file *file);

/* Sorts the set in catalog order, and merges the items for a file that was found more than once. */
void hostruns_file_set_sort(struct hostruns_file_set *set);

/* Returns the file with this path in a sorted set, or NULL. */
const struct hostruns_file *hostruns_file_set_find(const struct hostruns_file_set *set,
                                                   const char *path);

void hostruns_file_set_free(struct hostruns_file_set *set);
