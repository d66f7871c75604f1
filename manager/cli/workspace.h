/* What the commands on snapshots share. */
#pragma once

#include "cli/cli.h"
#include "project/snapshot/snapshot.h"

/* A project with its store. It need not have a box, nor exist any more. */
struct workspace {
    char *project;
    struct record record; /* its `path` is NULL if there is no box */
    struct policy policy; /* all layers; without a box.json that does not parse */
    struct store *store;
    bool is_live; /* its box ran when this was opened; whoever knows better sets it */
};

#define autoworkspace CLEANUP(workspace_close)

/* Of -b, or of the current folder, searching upward. */
int workspace_open(struct cli *cli, enum store_access access, struct workspace *workspace);

/* Of exactly this project, and of its box if it has one. The flags are anchored to it already. */
int workspace_open_at(struct cli *cli, const char *project, enum store_access access,
                      struct workspace *workspace);
void workspace_close(struct workspace *workspace);

/* A workspace's policy alone: as it is now, and not as a running box was started. */
int workspace_policy(struct cli *cli, const char *project, const struct record *record,
                     struct policy *policy);

/* Turns operands, given in the current folder, into paths as a catalog has them. */
int workspace_paths(struct cli *cli, const struct workspace *workspace, char *const *words,
                    struct strv *paths);

/* workspace_snapshot.c */

/* Scans the policy's scope within its budget, saves that, says what it could not read, and prunes.
 * `name` and `snapshot` may be NULL. */
int workspace_snapshot(struct cli *cli, struct workspace *workspace, enum snapshot_kind kind,
                       const char *name, struct snapshot *snapshot);

/* The snapshot before a job starts in the box that a greeting describes. `is_idle` if that box has
 * run nothing yet. */
int workspace_before_job(struct cli *cli, const struct record *record,
                         const struct running_box *box, bool is_idle);

/* For the commands that cannot honour --restore. */
int workspace_refuse_restore(struct cli *cli);

/* progress.c: one line on standard error, once the work has taken half a second. */
struct progress *progress_begin(void);
void progress_end(void);
