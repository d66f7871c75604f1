/* Reads the refs of one side. Git's usual storage is read directly, which is much faster than a
 * sandbox for git. Only git can read a reftable. */
#pragma once

#include "project/gitsync/pass.h"

/* The value of a ref is the id of an object, or this and the name of another ref. */
#define REF_SYMBOLIC "ref: "

/* The value of a ref that cannot be parsed. Such a ref is left alone. */
#define REF_BROKEN "?"

#define REF_STASH "refs/stash"

/* Adds each ref but the stash, and the HEAD of each checkout, as "HEAD" or "worktrees/NAME/HEAD".
 * Returns 0, or -1 if the list may be incomplete. */
int refs_read(const struct repo *repo, const struct side *side, struct table *refs,
              struct error *err);

/* Adds the stashes as "ID MESSAGE", the newest first. */
int refs_read_stash(const struct repo *repo, const struct side *side, struct strv *stashes,
                    struct error *err);

/* Adds the id of each commit that git has made in a checkout of the box since the last call.
 * Returns true if it has also amended a commit there, or rebased. */
bool refs_read_new_commits(struct repo *repo, const char *checkout, struct strv *ids);

/* Makes the next refs_read_new_commits start here. */
void refs_skip_old_commits(struct repo *repo, const char *checkout);

/* Whether the name is "HEAD", or that of another checkout. */
bool ref_is_head(const char *name);

/* Whether git would accept the name for a ref below refs/: see git-check-ref-format(1). */
bool ref_name_is_valid(const char *name);
