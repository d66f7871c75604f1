/* What the commands that list changes share. They print on standard output. */
#pragma once

#include "project/patch/write.h"
#include "project/snapshot/snapshot.h"
#include "project/snapshot/summary.h"

struct change_list {
    const struct changes *changes;
    const char *const *reasons;       /* optional, as for summary_make */
    const struct strv *opened;        /* optional: the paths that the user named */
    bool is_plan;                     /* still to be made: "delete", not "deleted" */
    bool has_color;                   /* also in a pipe */
    const struct patch_source *patch; /* optional: gives each change in JSON its patch */
};

/* The summary's lines and the totals. False, with nothing printed, if there is no line. */
bool print_changes(const struct change_list *list);

/* One object: the members of `head`, then "totals" and "changes". It holds one change in memory at
 * a time. */
void print_changes_json(const struct change_list *list, const cJSON *head);

/* The patch, and on standard error what it leaves out. One for people is escaped. */
void print_patch(const struct change_list *list);

/* Fails for a path that neither catalog has: a slip of the hand must not pass for no change. */
int check_named_paths(const struct strv *paths, const struct snapshot *snapshot,
                      const struct catalog *before, const struct catalog *after, struct error *err);
