/* Git in a plan: the state that the git*.c files share. docs/git.md has the rules. */
#pragma once

#include "project/git/survey.h"
#include "sandbox/plan/covers.h"
#include "sandbox/plan/grants.h"

struct git_plan {
    struct builder *builder;
    struct git_survey survey;
    struct git_config user; /* the global configuration, as it holds for the project */
    struct strv denied;     /* host paths, for reading or writing */
    struct strv absent, absent_configs;
    cJSON *copies;
    size_t copied;       /* bytes */
    struct buf settings; /* for the box's system-wide file */
};

#define autogitplan CLEANUP(git_plan_free)

/* git.c: once all other grants are known, and then once the covers are mounts. */
void git_plan_collect(struct git_plan *git);
void git_plan_finish(struct git_plan *git);
void git_plan_free(struct git_plan *git);

/* git_pointer.c: shows the repository of a project that is a linked worktree or a submodule. */
void git_pointer_grant(struct git_plan *git);

/* git_user.c */
void git_user_load(struct git_plan *git, struct strv *files);
void git_user_apply(struct git_plan *git);

/* git_masks.c: keeps git from taking masks for changes. */
void git_masks_apply(struct git_plan *git, const struct git_repo *repo);

/* git_ssh.c */
void git_ssh_add(struct builder *builder);
