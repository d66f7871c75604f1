/* The way to older snapshots. Each start moves the point of `box undo`, so damage that is noticed
 * one start too late lies before that point. */
#pragma once

#include "cli/cli.h"
#include "project/snapshot/changes.h"
#include "project/snapshot/snapshot.h"

/* The command line that restores a snapshot, or only `paths` as they were typed (optional). */
char *earlier_command(const struct cli *cli, uint64_t id, char *const *paths);

/* Names the latest point before `point` that differs from it outside .git, in `only` if that has
 * paths, and how to go back there. NULL if there is none. */
char *earlier_advice(const struct cli *cli, struct store *store, const struct snapshot *point,
                     const struct catalog *catalog, const struct strv *only);

/* Whether any change, other than of a modification time, lies outside .git. */
bool earlier_has_work(const struct changes *changes);
