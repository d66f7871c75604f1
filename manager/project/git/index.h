/* The entries of git's index, in versions 2 to 4. */
#pragma once

#include "base/strv.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    GIT_MODE_SUBMODULE = 0160000
};

struct git_tracked {
    const char *path; /* relative, and without `.` or `..` parts */
    uint32_t mode;
    uint32_t size; /* of the file when git last looked; 0 if it is to look again */
};

typedef void git_index_visitor(const struct git_tracked *entry, void *data);

/* Visits what git expects in the work tree. A missing index is an empty one. False if it is
 * damaged, split, or too large. */
bool git_index_visit(const char *git_dir, bool sha256, git_index_visitor *visit, void *data);

/* Adds each path at which git may enter another repository, also for a split index. False if there
 * may be more, as the index is damaged, odd or too large. */
bool git_index_submodules(const char *git_dir, bool sha256, struct strv *paths);
