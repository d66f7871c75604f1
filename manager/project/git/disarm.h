/* Disarming what a box has made in a shared work tree.
 *
 * Mounts protect only what exists when a box starts. If the box creates a repository, a `.git` file
 * or a file that the host's git settings name, the host's git would obey that. So whatever can run
 * a program there is renamed to NAME.disarmed. */
#pragma once

#include "project/git/layout.h"
#include "project/git/setup.h"

struct git_disarm {
    const struct git_setup *setup;

    /* The box has ended. Until then, what its git may still be building is left alone if that
     * cannot run anything unasked. */
    bool is_final;

    struct strv notices;
    struct strv work_trees; /* each one whose `.git` had to be disarmed */
    struct strv suspects;   /* the files and folders in which a change calls for another check */
};

#define autodisarm CLEANUP(git_disarm_free)

void git_disarm_free(struct git_disarm *disarm);

/* Checks each repository and `.git` file in `finds` that the setup does not protect. */
void git_disarm_new_repos(struct git_disarm *disarm, const struct git_finds *finds);

/* Checks the setup's `absent` and `absent_configs`. */
void git_disarm_absent(struct git_disarm *disarm);
