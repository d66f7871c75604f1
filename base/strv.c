#include "base/strv.h"

#include "base/buf.h"

#include <stdlib.h>
#include <string.h>

void strv_add_owned(struct strv *list, char *text)
{
    if (!list->items || list->count + 2 > list->capacity) {
        list->capacity = list->capacity ? list->capacity * 2 : 8;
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
    while (*text) {
        const char *end = strchrnul(text, separator);
        if (end > text)
            strv_add_owned(list, xstrndup(text, (size_t)(end - text)));
        text = *end ? end + 1 : end;
    }
}

char *strv_join(const struct strv *list, const char *separator)
{
    struct buf joined = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (i)
            buf_add_text(&joined, separator);
        buf_add_text(&joined, list->items[i]);
    }
    return buf_take(&joined);
}

bool strv_has(const struct strv *list, const char *text)
{
    strv_each (item, list)
        if (strcmp(item, text) == 0)
            return true;
    return false;
}

void strv_remove(struct strv *list, size_t index)
{
    free(list->items[index]);
    memmove(list->items + index, list->items + index + 1,
            (list->count-- - index) * sizeof(*list->items));
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(*list->items), compare);
}

static char **find_pair(const struct strv *env, const char *name, size_t len)
{
    for (size_t i = 0; i < env->count; i++)
        if (strncmp(env->items[i], name, len) == 0 && env->items[i][len] == '=')
            return &env->items[i];
    return NULL;
}

const char *strv_get(const struct strv *env, const char *name)
{
    char **pair = find_pair(env, name, strlen(name));
    return pair ? *pair + strlen(name) + 1 : NULL;
}

void strv_put(struct strv *env, const char *pair)
{
    char *copy = xstrdup(pair);
    char **slot = find_pair(env, copy, strcspn(copy, "="));
    if (!slot) {
        strv_add_owned(env, copy);
        return;
    }
    free(*slot);
    *slot = copy;
}

void strv_set(struct strv *env, const char *name, const char *value)
{
    autofree char *pair = xformat("%s=%s", name, value);
    strv_put(env, pair);
}

char *const *strv_argv(const struct strv *list)
{
    static char *const none[] = {NULL};
    return list->items ? list->items : none;
}

void strv_free(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strv){0};
}
