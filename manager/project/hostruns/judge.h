/* Whether a change to a file that the host runs is worth a word. */
#pragma once

#include "project/hostruns/search.h"

/* `before` is NULL for a new file. Both entries are read through the tree. */
bool hostruns_matters(struct hostruns_tree *tree, const struct hazard *hazard,
                      const struct entry *before);
