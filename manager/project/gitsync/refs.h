/* Merges the refs of both sides. No commit is lost by that: what a box deletes or rewinds, and what
 * it has made while the host changed the same ref, is kept on the host below refs/box/.
 *
 * It takes two steps, so that the index can be merged between them. A commit must never meet a new
 * HEAD with an old index: it would silently revert the other side's work. */
#pragma once

#include "project/gitsync/pass.h"

struct refs_merge {
    struct table host;
    struct table box;

    /* The names of the refs that are to change. */
    struct strv to_host;
    struct strv to_box;
    struct strv overruled; /* the host's value stays, and the box's is to be kept */

    struct strv new_commits; /* made in the box since the last pass */
    bool has_rewritten;      /* it has also amended or rebased commits */
    struct table arrived;    /* those of the box's objects that the host has: see objects.h */

    /* Set by the caller if a side's index could not be written yet. */
    bool host_must_wait;
    bool box_must_wait;
};

#define autorefsmerge CLEANUP(refs_merge_free)

void refs_merge_free(struct refs_merge *merge);

/* Reads both sides, decides what is to change, and carries the objects. Returns 0 or -1. */
int refs_merge_prepare(struct repo *repo, struct refs_merge *merge);

void refs_merge_apply(struct repo *repo, struct refs_merge *merge);

/* For a new private copy: records its refs as the base. */
int refs_record_base(struct repo *repo, struct error *err);

/* For a private copy that is no longer a copy of the host's repository: changes none of the host's
 * refs, but keeps the box's branches. */
void refs_keep_all(struct repo *repo);
