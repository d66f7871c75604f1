/* The fast path of a directory index: one stat for each directory, to see whether it has changed.
 * Several threads share the work on a large index. */
#pragma once

#include "project/store/catalog.h"

/* Sets `unchanged[i]` for each entry of the index: true for a directory whose status is still the
 * same, and otherwise false. Returns true if the index has directories and all are unchanged. */
bool directory_check(int project, const struct catalog *index, bool *unchanged);
