/* Keeps boxes and restores out of each other's directories.
 *
 * Each marks the paths that it writes to, and then looks for the other's marks at, above and below
 * them. So of two that begin at once, at least one sees the other. A mark lasts only as long as the
 * descriptor `busy` that it was made through, so SIGKILL leaves none behind. */
#pragma once

#include "base/strv.h"
#include "registry/places.h"

#include <sys/types.h>

enum busy_role {
    BUSY_BOX,
    BUSY_RESTORE
};

/* Opens $BOX_HOME, which carries the marks, and creates it if need be. Returns -1 with errno if
 * that fails. The other functions accept -1, since nothing can be restored in that case. */
int busy_open(const struct places *places);

/* For `box run`, which creates nothing: opens $BOX_HOME if it exists, or else the home directory.
 */
int busy_open_existing(const struct places *places);

/* Opens the home directory. A restore must look there too, for the marks of a `box run` that began
 * before $BOX_HOME existed. */
int busy_open_home(const struct places *places);

/* Marks absolute paths. Returns 0, or -1 with errno. */
int busy_mark(int busy, enum busy_role role, const struct strv *paths);

/* Removes all marks of this role that were made through `busy`. */
void busy_clear(int busy, enum busy_role role);

/* Looks for a mark that overlaps one of the paths and was made through another descriptor. Returns
 * the pid of its maker, or 0 if there is none. Marks of the process `except` are ignored. */
pid_t busy_find(int busy, enum busy_role role, const struct strv *paths, pid_t except);

/* Waits until no restore is under way in the paths, marks them, and returns 0; or -1 with errno.
 * After `patience_ms`, unless that is negative, it gives up and returns the restore's pid. */
pid_t busy_enter(int busy, enum busy_role role, const struct strv *paths, int patience_ms);
