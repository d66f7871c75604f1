/* Marks, in a list of changes, the files that the host would run unasked. */
#pragma once

#include "workspace/changes.h"
#include "workspace/hazard_list.h"
#include "workspace/store.h"

struct hazard_marks {
    const char **reasons; /* one for each change, mostly NULL: what summary_make takes */
    struct hazard_list list;
};

#define automarks CLEANUP(hazard_marks_free)

/* `changes` are some or all of those between the two catalogs. Contents come from the store, or
 * else from the project. Fails only for a fault in the user's host-runs.json. */
int hazard_marks_make(const struct places *places, struct store *store,
                      const struct catalog *before, const struct catalog *after,
                      const struct changes *changes, struct hazard_marks *marks, struct error *err);
void hazard_marks_free(struct hazard_marks *marks);
