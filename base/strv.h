/* A growable list of strings, which it owns.
 *
 * A zeroed struct is an empty list. Once it holds a string, `items` ends with a NULL. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

struct strv {
    char **items;
    size_t count;
    size_t capacity;
};

#define autostrv CLEANUP(strv_free)

/* A loop with `const char *name` set to each string in turn. The list must not change meanwhile. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define strv_each(name, list) \
    for (const char *name, *const *name##_at = (const char *const *)strv_argv(list); \
         ((name) = *name##_at); name##_at++)
// NOLINTEND(bugprone-macro-parentheses)

/* Appends a copy of `text`. */
void strv_add(struct strv *list, const char *text);

/* Appends `text` itself, which the list will free. */
void strv_add_owned(struct strv *list, char *text);

/* Appends a copy of `text`, unless the list has it already. */
void strv_add_unique(struct strv *list, const char *text);

/* Appends a copy of each string in `more`. */
void strv_extend(struct strv *list, const struct strv *more);

/* Appends each piece of `text` between separators. Empty pieces are left out. */
void strv_split(struct strv *list, const char *text, char separator);

NEVER_NULL char *strv_join(const struct strv *list, const char *separator);
bool strv_has(const struct strv *list, const char *text);

/* Frees the string at `index`, and closes the gap. */
void strv_remove(struct strv *list, size_t index);

/* Sorts as strcmp does. */
void strv_sort(struct strv *list);

/* These three treat the list as an environment of NAME=VALUE pairs. strv_get returns the value, or
 * NULL. The others replace the pair with the same name, or else append one. */
const char *strv_get(const struct strv *env, const char *name);
void strv_put(struct strv *env, const char *pair);
void strv_set(struct strv *env, const char *name, const char *value);

/* Returns the strings as a NULL-terminated array, even for an empty list. */
NEVER_NULL char *const *strv_argv(const struct strv *list);

void strv_free(struct strv *list);
