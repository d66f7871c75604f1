/* Untrusted paths in a workspace that is being built. These functions make sure that no path leads
 * out of it, either by its text or through a symlink. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* The directory in which a workspace is built has a name that starts like this. */
#define DRAFT_PREFIX ".box-draft"

enum {
    PATHS_DEPTH_MAX = 200
};

/* Returns the path without empty and `.` components, so "" stands for the top. Returns NULL if it
 * is absolute, has a `..`, or is too long or too deep. */
char *paths_relative(const char *given, struct error *err);

/* Returns true if any component has a name that box reserves: `.box`, or that of a draft. */
bool paths_is_reserved(const char *path);

/* Opens a directory below `top`, and creates it and its parents where they are missing. It adds the
 * number of directories that it has created to `*created`, unless that is NULL. */
int paths_ensure_dir(int top, const char *path, unsigned *created, struct error *err);

/* The same for the directory that holds the path's last component. */
int paths_ensure_parent(int top, const char *path, unsigned *created, struct error *err);
