/* What differs between two catalogs. */
#pragma once

#include "base/strv.h"
#include "project/store/catalog.h"

enum change_trait {
    CHANGE_ADDED = 1,
    CHANGE_REMOVED = 2,
    CHANGE_TYPE = 4,
    CHANGE_CONTENT = 8,
    CHANGE_MODE = 16,
    CHANGE_MTIME = 32,
};

struct change {
    const char *path;
    const struct entry *before, *after; /* in the catalogs; one may be NULL */
    unsigned traits;
};

/* In the catalogs' order. */
struct changes {
    struct change *items;
    size_t count, capacity;
};

#define autochanges CLEANUP(changes_free)

/* Only at or below the paths in `only`, unless that is NULL or empty. */
void changes_find(const struct catalog *before, const struct catalog *after,
                  const struct strv *only, struct changes *changes);

/* path_within for paths as a catalog has them. */
bool changes_path_within(const char *path, const char *root);

/* Whether anything below the path of this change has changed too. */
bool changes_go_below(const struct changes *changes, size_t at);

void changes_free(struct changes *changes);
