/* Keeps boxes and restores out of each other's folders.
 *
 * Each marks the paths that it writes to, and then looks for the other's marks at, above and below
 * them; so of two that begin at once, at least one sees the other. A mark lasts as long as the
 * descriptor, which makes it safe against SIGKILL. */
#pragma once

#include "base/strv.h"
#include "registry/places.h"

#include <sys/types.h>

enum busy_role {
    BUSY_BOX,
    BUSY_RESTORE
};

/* -1 with errno if $BOX_HOME cannot be made. The others accept that: nothing is restored then. */
int busy_open(const struct places *places);

/* For `box run`, which creates nothing. Until there is a $BOX_HOME, and with it something to
 * restore, its marks go on the home folder: a restore must look at busy_open_early too. */
int busy_open_existing(const struct places *places);
int busy_open_early(const struct places *places);

/* All paths are absolute. */
int busy_mark(int busy, enum busy_role role, const struct strv *paths);
void busy_clear(int busy, enum busy_role role);

/* The process of an overlapping mark made through another descriptor, but not `except`; or 0. */
pid_t busy_find(int busy, enum busy_role role, const struct strv *paths, pid_t except);

/* Marks the paths once no restore is under way there, and returns 0; or -1 with errno. After
 * `patience_ms`, unless that is negative, it returns the restore's process instead. */
pid_t busy_enter(int busy, enum busy_role role, const struct strv *paths, int patience_ms);
