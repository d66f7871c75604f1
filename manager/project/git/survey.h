/* Finds the git folders that a box can write to: a work tree's own, its submodules' and its linked
 * worktrees'. It reads only git's own lists, and never walks a work tree.
 *
 * A box may have prepared all of this, so what cannot be examined is listed, not passed over. */
#pragma once

#include "project/git/config.h"

enum {
    GIT_REPOS_MAX = 256
};

struct git_repo {
    char *dir;
    char *common; /* the same, unless this is a linked worktree */
    char *work;   /* NULL if it has none in reach */
    struct buf text;
    struct git_config config; /* of the common folder, without includes */
    bool config_is_plain;     /* a file that could be read and parsed in full */
};

/* All paths are without links. */
struct git_survey {
    struct strv writable; /* where to look */
    struct git_repo *repos[GIT_REPOS_MAX];
    size_t count;
    struct strv pointers;   /* each `.git` file, followed by where it points ("" for nowhere) */
    struct strv signposts;  /* each `.git` that is a file or a link, where it stands */
    struct strv strays;     /* those that may lead git to a repository which is not surveyed */
    struct strv links;      /* on the way to any of these */
    struct strv siblings;   /* folders of worktrees that are out of reach */
    struct strv unexamined; /* closed, or past a cap */
    size_t steps, listed;   /* entries seen so far, in folders and in .gitmodules */
};

#define autosurvey CLEANUP(git_survey_free)

/* Adds the repository of a work tree, or a bare one, with all that belongs to it. */
void git_survey_work(struct git_survey *survey, const char *work);
void git_survey_bare(struct git_survey *survey, const char *dir);

void git_survey_free(struct git_survey *survey);

/* As path_resolve, but NULL also for a path that leads each process elsewhere, through /proc. */
char *git_resolve(const char *path, struct strv *links);

/* The path that a one-line file names after `prefix`, resolved from the file's folder; or NULL. */
char *git_read_pointer(const char *file, const char *prefix, struct strv *links);

/* The common folder, going by the layout alone. */
NEVER_NULL char *git_common_dir(const char *dir);

bool git_has(const char *dir, const char *name);
bool git_repo_is_sha256(const struct git_repo *repo);
