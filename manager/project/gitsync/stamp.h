/* A "stamp" sums up the status of the files in a git folder that a pass looks at. While the stamps
 * of both sides stay the same, a pass has nothing to read and starts no git. */
#pragma once

#include "project/gitsync/pass.h"

struct stamp {
    /* It is empty if a file has only just changed, since it could change again within the same tick
     * of the clock and keep its status. An empty stamp matches none. */
    char text[24];
};

/* The first also has the pass watch the directories that it looks at. */
struct stamp stamp_of_git_folder(const struct pass *pass, const char *dir);
struct stamp stamp_of_file(int dir, const char *path);

/* `known` may be NULL. */
bool stamp_matches(const struct stamp *stamp, const char *known);
