/* A set of strings, for when there are too many to search a list. A zeroed struct is empty. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

struct text_set {
    void *root; /* a tsearch(3) tree */
};

/* Takes ownership of `text`. Returns false, and frees it, if the set had that string already. */
bool text_set_add_owned(struct text_set *set, char *text);

bool text_set_has(const struct text_set *set, const char *text);
void text_set_free(struct text_set *set);
