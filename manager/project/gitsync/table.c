#include "project/gitsync/table.h"

#include "base/files.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FILE_SIZE_MAX = 256 << 20
};

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        free(table->rows[i].name);
        free(table->rows[i].value);
    }

    free(table->rows);
    *table = (struct table){0};
}

bool table_same(const char *a, const char *b)
{
    return a == b || text_is(a, b);
}

/* Returns the index of the first row whose name does not sort before `name`. */
static size_t position_of(const struct table *table, const char *name)
{
    size_t low = 0;
    size_t high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(table->rows[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *table_get(const struct table *table, const char *name)
{
    size_t at = position_of(table, name);
    if (at == table->count || !text_is(table->rows[at].name, name))
        return NULL;
    return table->rows[at].value;
}

static void insert_row(struct table *table, size_t at, const char *name, const char *value)
{
    if (table->count == table->capacity) {
        table->capacity = MAX(16, 2 * table->capacity);
        table->rows = xresize(table->rows, table->capacity, sizeof(*table->rows));
    }

    struct table_row *row = &table->rows[at];
    memmove(row + 1, row, (table->count - at) * sizeof(*row));
    *row = (struct table_row){.name = xstrdup(name), .value = xstrdup(value)};
    table->count++;
}

static void remove_row(struct table *table, size_t at)
{
    struct table_row *row = &table->rows[at];
    free(row->name);
    free(row->value);

    table->count--;
    memmove(row, row + 1, (table->count - at) * sizeof(*row));
}

void table_set(struct table *table, const char *name, const char *value)
{
    const char *old = table_get(table, name);
    if (table_same(old, value))
        return;
    table->has_changed = true;

    size_t at = position_of(table, name);
    if (!old) {
        insert_row(table, at, name, value);
    } else if (!value) {
        remove_row(table, at);
    } else {
        char *copy = xstrdup(value);
        free(table->rows[at].value);
        table->rows[at].value = copy;
    }
}

const char *table_get_in(const struct table *table, const char *kind, const char *name)
{
    autofree char *whole = xformat("%s:%s", kind, name);
    return table_get(table, whole);
}

void table_set_in(struct table *table, const char *kind, const char *name, const char *value)
{
    autofree char *whole = xformat("%s:%s", kind, name);
    table_set(table, whole, value);
}

void table_names_in(const struct table *table, const char *kind, struct strv *names)
{
    autofree char *prefix = xformat("%s:", kind);

    for (size_t i = position_of(table, prefix); i < table->count; i++) {
        if (!text_starts(table->rows[i].name, prefix))
            break;
        strv_add(names, table->rows[i].name + strlen(prefix));
    }
}

void table_remove_kind(struct table *table, const char *kind)
{
    autostrv struct strv names = {0};
    table_names_in(table, kind, &names);

    strv_each (name, &names)
        table_set_in(table, kind, name, NULL);
}

void table_names(const struct table *table, struct strv *names)
{
    for (size_t i = 0; i < table->count; i++)
        strv_add(names, table->rows[i].name);
}

void table_sort_names(struct strv *names)
{
    strv_sort(names);

    struct strv unique = {0};
    const char *previous = NULL;
    strv_each (name, names) {
        if (!text_is(name, previous))
            strv_add(&unique, name);
        previous = name;
    }

    strv_free(names);
    *names = unique;
}

/* In the file, a NUL follows each name and each value. */
bool table_load(int dir, const char *name, struct table *table)
{
    autobuf struct buf bytes = {0};
    if (file_read(dir, name, FILE_SIZE_MAX, &bytes) < 0)
        return false;

    const char *end = buf_text(&bytes) + bytes.len;
    const char *row = buf_text(&bytes);
    while (row < end) {
        const char *value = row + strlen(row) + 1;
        if (value >= end)
            break;

        table_set(table, row, value);
        row = value + strlen(value) + 1;
    }

    table->has_changed = false;
    return true;
}

int table_save(int dir, const char *name, struct table *table)
{
    if (!table->has_changed)
        return 0;

    autobuf struct buf bytes = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct table_row *row = &table->rows[i];
        buf_add(&bytes, row->name, strlen(row->name) + 1);
        buf_add(&bytes, row->value, strlen(row->value) + 1);
    }

    if (file_replace(dir, name, buf_text(&bytes), bytes.len, false) < 0)
        return -1;
    table->has_changed = false;
    return 0;
}
