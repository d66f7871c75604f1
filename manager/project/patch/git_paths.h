/* The paths that `git apply` refuses. A single one would make it refuse the whole patch. */
#pragma once

#include <stdbool.h>

enum git_path_verdict {
    GIT_PATH_ACCEPTED,
    GIT_PATH_IN_GIT_DIR, /* it is a .git, or lies in one */
    GIT_PATH_REFUSED,    /* it is too long, or Windows would take it for one of git's own files */
};

/* `path` is relative. Symbolic links have stricter rules. */
enum git_path_verdict git_path_check(const char *path, bool is_link);
