/* Starting box's own programs with exactly the descriptors and signal state that they expect. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct spawn {
    const char *path;
    char *const *argv;
    char *const *env; /* NULL: an empty environment */
    const int *fds;   /* fds[N] becomes the child's N; -1 is /dev/null; all others are closed */
    size_t fd_count;  /* at least 3 */
    bool new_session;
};

/* Returns the child's id. It starts with default signal handling and nothing blocked. */
pid_t spawn_start(const struct spawn *spawn, struct error *err);

/* Reaps a child and returns its status as a shell would give it, or -1. */
int spawn_wait(pid_t pid);

/* A wait(2) status as a shell would give it: the exit code, or 128 + the signal. */
int spawn_exit_code(int status);

/* Where one of box's programs is installed, relative to the running one: "box" in bin/, any
 * other in libexec/box/. */
NEVER_NULL char *spawn_program_path(const char *name);
