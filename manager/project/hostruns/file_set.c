#include "project/hostruns/file_set.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 16
};

void hostruns_file_set_add(struct hostruns_file_set *set, const struct hostruns_file *file)
{
    if (set->count == set->capacity) {
        set->capacity = set->capacity ? 2 * set->capacity : FIRST_CAPACITY;
        set->items = xresize(set->items, set->capacity, sizeof(*set->items));
    }
    set->items[set->count++] = *file;
}

static void free_file(struct hostruns_file *file)
{
    free((char *)file->entry.path);
    free(file->cause);
}

static bool depends_on_contents(const struct hostruns_file *file)
{
    if (file->kind != HOSTRUNS_PLAIN)
        return true;
    return file->rule && file->rule->containing;
}

static int false_before_true(bool a, bool b)
{
    if (a == b)
        return 0;
    return a ? 1 : -1;
}

/* Of two items for the same path, the one that lets fewer changes go unreported sorts first. */
static int compare_files(const void *first, const void *second)
{
    const struct hostruns_file *a = first;
    const struct hostruns_file *b = second;

    int order = catalog_compare(a->entry.path, b->entry.path);
    if (order == 0)
        order = false_before_true(depends_on_contents(a), depends_on_contents(b));
    if (order == 0)
        order = false_before_true(a->cause != NULL, b->cause != NULL);
    if (order == 0)
        order = false_before_true(a->rule != NULL, b->rule != NULL);
    return order;
}

/* If two tools read the same file, a change that is harmless to one need not be harmless to the
 * other. So every change to it matters. */
static void merge_duplicate(struct hostruns_file *kept, const struct hostruns_file *duplicate)
{
    if (kept->kind == duplicate->kind && kept->rule == duplicate->rule)
        return;

    kept->kind = HOSTRUNS_PLAIN;
    if (kept->rule && kept->rule->containing)
        kept->rule = NULL;
}

void hostruns_file_set_sort(struct hostruns_file_set *set)
{
    if (set->count == 0)
        return;
    qsort(set->items, set->count, sizeof(*set->items), compare_files);

    size_t kept = 1;
    for (size_t i = 1; i < set->count; i++) {
        struct hostruns_file *last = &set->items[kept - 1];
        struct hostruns_file *file = &set->items[i];

        if (text_is(last->entry.path, file->entry.path)) {
            merge_duplicate(last, file);
            free_file(file);
        } else {
            set->items[kept++] = *file;
        }
    }
    set->count = kept;
}

static int compare_path_to_file(const void *path, const void *element)
{
    const struct hostruns_file *file = element;

    return catalog_compare(path, file->entry.path);
}

const struct hostruns_file *hostruns_file_set_find(const struct hostruns_file_set *set,
                                                   const char *path)
{
    if (set->count == 0)
        return NULL;
    return bsearch(path, set->items, set->count, sizeof(*set->items), compare_path_to_file);
}

void hostruns_file_set_free(struct hostruns_file_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free_file(&set->items[i]);

    free(set->items);
    *set = (struct hostruns_file_set){0};
}
