/* Whether a change to a file that the host runs is worth a word. */
#pragma once

#include "workspace/hazard_search.h"

/* `before` is NULL for a new file. Both entries are read through the tree. */
bool hazard_matters(struct hazard_tree *tree, const struct hazard *hazard,
                    const struct entry *before);
