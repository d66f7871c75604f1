/* A growable list of owned strings. Zero is empty; once it holds any, a NULL ends `items`. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

struct strv {
    char **items;
    size_t count;
    size_t capacity;
};

#define autostrv CLEANUP(strv_free)

/* Runs the statement with `const char *name` bound to each string. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define strv_each(name, list) \
    for (const char *name, *const *name##_at = (const char *const *)strv_argv(list); \
         ((name) = *name##_at); name##_at++)
// NOLINTEND(bugprone-macro-parentheses)

void strv_add(struct strv *list, const char *text);
void strv_add_owned(struct strv *list, char *text);
void strv_add_unique(struct strv *list, const char *text);
void strv_extend(struct strv *list, const struct strv *more);

/* Adds each non-empty piece of `text` between separators. */
void strv_split(struct strv *list, const char *text, char separator);
NEVER_NULL char *strv_join(const struct strv *list, const char *separator);

bool strv_has(const struct strv *list, const char *text);
void strv_remove(struct strv *list, size_t index);
void strv_sort(struct strv *list);

/* The list as NAME=VALUE pairs. strv_put replaces the pair with the same name. */
const char *strv_get(const struct strv *env, const char *name);
void strv_put(struct strv *env, const char *pair);
void strv_set(struct strv *env, const char *name, const char *value);

/* The NULL-terminated array, also of an empty list. */
NEVER_NULL char *const *strv_argv(const struct strv *list);
void strv_free(struct strv *list);
