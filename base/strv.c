#include "base/strv.h"

#include "base/buf.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 8
};

void strv_add_owned(struct strv *list, char *text)
{
    /* There must be room for the new string and for the NULL after it. */
    if (!list->items || list->count + 2 > list->capacity) {
        list->capacity = list->capacity ? list->capacity * 2 : FIRST_CAPACITY;
        list->items = xresize(list->items, list->capacity, sizeof(*list->items));
    }

    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strv_add(struct strv *list, const char *text)
{
    strv_add_owned(list, xstrdup(text));
}

void strv_add_unique(struct strv *list, const char *text)
{
    if (!strv_has(list, text))
        strv_add(list, text);
}

void strv_extend(struct strv *list, const struct strv *more)
{
    strv_each (text, more)
        strv_add(list, text);
}

void strv_split(struct strv *list, const char *text, char separator)
{
    for (;;) {
        const char *end = strchrnul(text, separator);
        if (end > text)
            strv_add_owned(list, xstrndup(text, (size_t)(end - text)));

        if (*end == '\0')
            return;
        text = end + 1;
    }
}

char *strv_join(const struct strv *list, const char *separator)
{
    struct buf joined = {0};

    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            buf_add_text(&joined, separator);
        buf_add_text(&joined, list->items[i]);
    }
    return buf_take(&joined);
}

bool strv_has(const struct strv *list, const char *text)
{
    strv_each (item, list) {
        if (strcmp(item, text) == 0)
            return true;
    }
    return false;
}

void strv_remove(struct strv *list, size_t index)
{
    free(list->items[index]);

    /* The later strings move down, and so does the final NULL. */
    size_t moved = list->count - index;
    memmove(list->items + index, list->items + index + 1, moved * sizeof(*list->items));
    list->count--;
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(*list->items), compare_items);
}

/* Returns the slot of the pair whose name is the first `len` bytes of `name`, or NULL. */
static char **find_pair(const struct strv *env, const char *name, size_t len)
{
    for (size_t i = 0; i < env->count; i++) {
        if (strncmp(env->items[i], name, len) == 0 && env->items[i][len] == '=')
            return &env->items[i];
    }
    return NULL;
}

const char *strv_get(const struct strv *env, const char *name)
{
    size_t len = strlen(name);

    char **slot = find_pair(env, name, len);
    if (!slot)
        return NULL;
    return *slot + len + 1;
}

void strv_put(struct strv *env, const char *pair)
{
    /* Copy first, since `pair` may be the very string that is replaced. */
    char *copy = xstrdup(pair);

    char **slot = find_pair(env, copy, strcspn(copy, "="));
    if (slot) {
        free(*slot);
        *slot = copy;
    } else {
        strv_add_owned(env, copy);
    }
}

void strv_set(struct strv *env, const char *name, const char *value)
{
    autofree char *pair = xformat("%s=%s", name, value);

    strv_put(env, pair);
}

char *const *strv_argv(const struct strv *list)
{
    static char *const empty[] = {NULL};

    return list->items ? list->items : empty;
}

void strv_free(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strv){0};
}
