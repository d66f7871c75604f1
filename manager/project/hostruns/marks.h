/* Marks the host-runs files in a list of changes, for `box diff` and `box undo`. */
#pragma once

#include "project/hostruns/list.h"
#include "project/snapshot/changes.h"
#include "project/store/store.h"

struct hostruns_marks {
    /* For each change: why the host will run that file, or NULL. summary_make takes this. */
    const char **reasons;

    struct hostruns_list list; /* owns those strings */
};

#define automarks CLEANUP(hostruns_marks_free)

/* `changes` are some or all of the changes between the two catalogs. Contents are read from the
 * store, or else from the project. Fails only if the user's host-runs.json is unreadable or
 * invalid. */
int hostruns_marks_make(const struct places *places, struct store *store,
                        const struct catalog *before, const struct catalog *after,
                        const struct changes *changes, struct hostruns_marks *marks,
                        struct error *err);

void hostruns_marks_free(struct hostruns_marks *marks);
