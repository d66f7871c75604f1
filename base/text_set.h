/* A set of strings, for more of them than a list can be searched through. Zero is empty. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

struct text_set {
    void *root;
};

/* Takes the string over. False if the set had it already. */
bool text_set_add_owned(struct text_set *set, char *text);
bool text_set_has(const struct text_set *set, const char *text);
void text_set_free(struct text_set *set);
