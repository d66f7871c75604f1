/* A configuration file together with those that it includes. */
#pragma once

#include "project/git/config.h"

struct git_includes {
    const char *home;
    const char *git_dir;            /* for includeIf; NULL: no condition holds */
    const struct git_config *local; /* for its remotes */
    struct strv files;              /* each one that was named, whether it exists or not */
};

/* Adds the entries in git's order. Those under a condition that does not hold come as dormant. */
void git_includes_load(struct git_includes *includes, const char *path, struct git_config *config);

/* The same for a file that has been parsed already. */
void git_includes_expand(struct git_includes *includes, const char *path,
                         const struct git_config *parsed, struct git_config *config);

/* The user's own files, which the environment may name. */
void git_includes_load_global(struct git_includes *includes, struct git_config *config);

/* Where git looks for one of the user's files, such as "ignore". */
NEVER_NULL char *git_user_file(const char *home, const char *name);
