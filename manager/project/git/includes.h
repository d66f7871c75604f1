/* Loads a git configuration file together with those that it includes through `include.path` and
 * `includeIf.CONDITION.path`. */
#pragma once

#include "project/git/config.h"

/* The caller sets the first three fields, and frees `files`. */
struct git_includes {
    const char *home;               /* what `~` stands for */
    const char *git_dir;            /* for `gitdir:` conditions; if NULL, no condition holds */
    const struct git_config *local; /* the repository's own, for conditions on its remotes */
    struct strv files;              /* each file that was named, whether it exists or not */
};

/* Adds the entries of a file and its includes in git's order. Those under a condition that does not
 * hold are marked as dormant. A file that cannot be read adds nothing. */
void git_includes_load(struct git_includes *includes, const char *path, struct git_config *config);

/* The same for a file that has been parsed already. */
void git_includes_expand(struct git_includes *includes, const char *path,
                         const struct git_config *parsed, struct git_config *config);

/* The same for the user's global files, or for the one that GIT_CONFIG_GLOBAL names instead. */
void git_includes_load_global(struct git_includes *includes, struct git_config *config);

/* Returns the path at which git looks for one of the user's files, such as "ignore". */
NEVER_NULL char *git_user_file(const char *home, const char *name);
