/* A map from strings to strings, such as from the names of refs to their values. It is kept sorted
 * by name. A zeroed struct is empty. */
#pragma once

#include "base/strv.h"

struct table_row {
    char *name;
    char *value;
};

struct table {
    struct table_row *rows;
    size_t count;
    size_t capacity;
    bool has_changed; /* since it was loaded or saved */
};

#define autotable CLEANUP(table_free)

void table_free(struct table *table);

/* Returns the value, or NULL. */
const char *table_get(const struct table *table, const char *name);

/* Stores a copy of the value. NULL removes the row. */
void table_set(struct table *table, const char *name, const char *value);

/* The same two for the name "KIND:NAME". One table can so hold several kinds of rows. */
const char *table_get_in(const struct table *table, const char *kind, const char *name);
void table_set_in(struct table *table, const char *kind, const char *name, const char *value);

/* Appends the NAME of each row of a kind. */
void table_names_in(const struct table *table, const char *kind, struct strv *names);

void table_remove_kind(struct table *table, const char *kind);

/* Appends all names. */
void table_names(const struct table *table, struct strv *names);

/* Sorts a list of names, and removes the duplicates. */
void table_sort_names(struct strv *names);

/* Fills an empty table from the file `name` in `dir`. Returns false if that is missing. */
bool table_load(int dir, const char *name, struct table *table);

/* Replaces the file atomically, if the table has changed. Returns 0, or -1 with errno. */
int table_save(int dir, const char *name, struct table *table);

/* Whether two values are equal. Two NULLs are. */
bool table_same(const char *a, const char *b);
