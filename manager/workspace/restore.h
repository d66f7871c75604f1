/* Makes a tree what a catalog says. Nothing may write to the tree meanwhile.
 *
 * No link is followed and no file is written in place. Only what the `found` catalog holds is ever
 * deleted or replaced; anything else stays, or is moved aside where it is in the way. */
#pragma once

#include "workspace/changes.h"
#include "workspace/scan.h"

/* Writes all that a catalog has of its project into `folder`, which is empty or missing, and named
 * by an absolute path without links. Entries outside the project are left out. */
int restore_into(struct store *store, const struct catalog *catalog, const char *folder,
                 struct progress *progress, struct error *err);

struct restore {
    const char *project;
    const struct scope *scope; /* of both catalogs */
    const struct catalog *wanted, *found;
    const struct strv *only;   /* optional, as for changes_find */
    struct progress *progress; /* optional */

    struct changes steps; /* `before` is what is wanted, and `after` what was found */
    bool *unsaved;        /* by entry of `found`: the store cannot give it back */
    struct strv damaged;  /* paths whose wanted contents the store has lost */
    struct strv notices;  /* what stays or was moved aside, and why */
    struct strv failures; /* what could not be restored, and why */
};

#define autorestore CLEANUP(restore_free)

/* Finds the steps. `may_unlock` is as for a scan. */
void restore_plan(struct restore *restore, bool may_unlock);

/* Checks all contents that the steps would write or destroy, and drops the `damaged` steps. */
int restore_verify(struct restore *restore, struct store *store, struct error *err);

/* Takes every step that it can. Fails only for what stops them all, such as a full disk. */
int restore_apply(struct restore *restore, struct store *store, struct error *err);

void restore_free(struct restore *restore);
