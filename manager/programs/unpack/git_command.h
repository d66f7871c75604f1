/* Runs git for a clone, and kills it if what it writes exceeds the quota. Git's own error messages
 * go straight to stderr. */
#pragma once

#include "programs/unpack/unpack.h"

#include <sys/types.h>

/* Makes the `arguments` of the functions below. Empty strings among them are left out, which serves
 * for options that do not apply. */
#define GIT_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct git_command {
    pid_t pid;
    int stdout_fd; /* the reading end of a pipe */
};

int git_command_start(struct unpack *job, const char *const *arguments,
                      struct git_command *command);

/* Waits for git, or kills it if the job's quota is exceeded. Returns 0 if git succeeds. */
int git_command_finish(struct unpack *job, struct git_command *command);

/* Runs a command that writes little, and discards its output. */
int git_command_run(struct unpack *job, const char *const *arguments);

/* Runs a command while UNPACK_RESULT takes less than `bytes_max` on disk; past that, the limit `id`
 * counts as exceeded. The number of files must stay within QUOTA_MEMBERS too. */
int git_command_run_limited(struct unpack *job, enum quota_id id, uint64_t bytes_max,
                            const char *const *arguments);
