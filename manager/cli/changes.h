/* Prints lists of changes on standard output, for `box diff` and `box undo`. */
#pragma once

#include "ops/changes/change_text.h"

/* Returns a writer that prints, with or without colours. */
struct change_writer change_writer_for_stdout(bool colored);

/* Prints one object: the members of `head`, then "totals" and "changes". Unless `patch` is NULL,
 * each change includes its patch. */
void print_changes_json(const cJSON *head, const struct change_list *list,
                        const struct patch_source *patch);
