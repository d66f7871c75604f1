/* What the commands on snapshots share. */
#pragma once

#include "cli/cli.h"
#include "workspace/snapshot.h"

/* A project with its store. It need not have a box, nor exist any more. */
struct workspace {
    char *project;
    struct record record; /* its `path` is NULL if there is no box */
    struct policy policy; /* all layers; without a box.json that does not parse */
    struct store *store;
};

#define autoworkspace CLEANUP(workspace_close)

/* Of -b, or of the current folder, searching upward. */
int workspace_open(struct cli *cli, enum store_access access, struct workspace *workspace);
void workspace_close(struct workspace *workspace);

/* Turns operands, given in the current folder, into paths as a catalog has them. */
int workspace_paths(struct cli *cli, const struct workspace *workspace, char *const *words,
                    struct strv *paths);

/* progress.c: one line on standard error, once the work has taken half a second. */
struct progress *progress_begin(void);
void progress_end(void);
