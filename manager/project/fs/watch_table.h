/* The directories that an inotify instance watches, by their watch descriptors. Its size is limited
 * by the kernel's fs.inotify.max_user_watches. Zero is an empty table. */
#pragma once

#include <stddef.h>

struct watched_directory {
    int wd;
    char *path;
};

struct watch_table {
    struct watched_directory *items; /* sorted by `wd` */
    size_t count;
};

/* Returns NULL if there is none. The pointer lasts until the table changes. */
struct watched_directory *watch_table_find(const struct watch_table *table, int wd);

/* Adds a directory, or changes the path of one that is there. */
void watch_table_put(struct watch_table *table, int wd, const char *path);

void watch_table_remove(struct watch_table *table, struct watched_directory *directory);
void watch_table_free(struct watch_table *table);
