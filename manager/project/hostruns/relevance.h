/* Decides whether a change to a host-runs file is worth reporting. Some are not: a file that was
 * rewritten as it was, a git config whose changed keys run nothing, or the files that
 * `git worktree add` writes. What cannot be read or parsed is always reported. */
#pragma once

#include "project/hostruns/file_set.h"
#include "project/hostruns/view.h"

/* `before` is the file's earlier entry, or NULL if it is new. Both are read through `view`. */
bool hostruns_change_matters(const struct hostruns_view *view, const struct hostruns_file *file,
                             const struct entry *before);
