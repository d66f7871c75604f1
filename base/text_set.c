#include "base/text_set.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool text_set_add_owned(struct text_set *set, char *text)
{
    /* tsearch returns the node that holds an equal string, and adds one if there is none. */
    char **stored = tsearch(text, &set->root, compare);
    if (!stored)
        mem_exhausted();
    if (*stored == text)
        return true;

    free(text);
    return false;
}

bool text_set_has(const struct text_set *set, const char *text)
{
    return tfind(text, &set->root, compare) != NULL;
}

void text_set_free(struct text_set *set)
{
    tdestroy(TAKE(set->root), free);
}
