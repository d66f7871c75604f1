#include "project/fs/watch_table.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

/* The index at which `wd` is, or belongs. */
static size_t index_for(const struct watch_table *table, int wd)
{
    size_t low = 0;
    size_t high = table->count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->items[middle].wd < wd)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct watched_directory *watch_table_find(const struct watch_table *table, int wd)
{
    size_t index = index_for(table, wd);
    if (index == table->count || table->items[index].wd != wd)
        return NULL;
    return &table->items[index];
}

void watch_table_put(struct watch_table *table, int wd, const char *path)
{
    struct watched_directory *directory = watch_table_find(table, wd);

    if (directory) {
        free(directory->path);
    } else {
        size_t index = index_for(table, wd);
        table->items = xresize(table->items, table->count + 1, sizeof(*directory));
        directory = &table->items[index];
        memmove(directory + 1, directory, (table->count - index) * sizeof(*directory));
        table->count++;
    }

    *directory = (struct watched_directory){.wd = wd, .path = xstrdup(path)};
}

void watch_table_remove(struct watch_table *table, struct watched_directory *directory)
{
    size_t index = (size_t)(directory - table->items);

    free(directory->path);
    table->count--;
    memmove(directory, directory + 1, (table->count - index) * sizeof(*directory));
}

void watch_table_free(struct watch_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->items[i].path);
    free(table->items);
    *table = (struct watch_table){0};
}
