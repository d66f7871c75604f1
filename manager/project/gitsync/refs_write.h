/* Changes the refs of one side, through git. */
#pragma once

#include "project/gitsync/pass.h"

/* On the host, the refs below this keep what a box has dropped. No box can change them. */
#define REFS_KEPT "refs/box/"

/* Values are as in refs_read.h, and NULL stands for a ref that does not exist. */
struct ref_update {
    const char *name;
    const char *old; /* the update fails if the ref has another id by now */
    const char *new;
    const char *keep; /* an id to save below REFS_KEPT in the same transaction, or NULL */

    /* Results. */
    bool is_done;
    bool is_blocked; /* another git was in the way */
};

/* Makes as many of the updates as it can. `err` gets the reason why the last one has failed. */
void refs_write(const struct repo *repo, const struct side *side, struct ref_update *updates,
                size_t count, struct error *err);

/* Saves an id on the host, below REFS_KEPT. Returns 0 or -1. */
int refs_keep(const struct repo *repo, const char *name, const char *id, struct error *err);

/* Returns the name under which the id is saved for the ref `name`. */
NEVER_NULL char *refs_kept_name(const char *name, const char *id);
