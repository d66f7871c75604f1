/* Marks, in a list of changes, the files that the host would run unasked. */
#pragma once

#include "project/hostruns/list.h"
#include "project/snapshot/changes.h"
#include "project/store/store.h"

struct hostruns_marks {
    const char **reasons; /* one for each change, mostly NULL: what summary_make takes */
    struct hostruns_list list;
};

#define automarks CLEANUP(hostruns_marks_free)

/* `changes` are some or all of those between the two catalogs. Contents come from the store, or
 * else from the project. Fails only for a fault in the user's host-runs.json. */
int hostruns_marks_make(const struct places *places, struct store *store,
                        const struct catalog *before, const struct catalog *after,
                        const struct changes *changes, struct hostruns_marks *marks,
                        struct error *err);
void hostruns_marks_free(struct hostruns_marks *marks);
