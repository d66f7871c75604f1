/* Prints a list of changes on standard output. */
#pragma once

#include "workspace/summary.h"

struct change_list {
    const struct changes *changes;
    const char *const *reasons; /* optional, as for summary_make */
    const struct strv *opened;  /* optional: the paths that the user named */
    bool is_plan;               /* still to be made: "delete", not "deleted" */
};

/* The summary's lines and the totals. False, with nothing printed, if there is no line. */
bool print_changes(const struct change_list *list);

/* One object: the members of `head`, then "totals" and "changes". It holds one change in memory at
 * a time. */
void print_changes_json(const struct change_list *list, const cJSON *head);
