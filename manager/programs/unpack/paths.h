/* Paths in a workspace that is being built. None leads out of it, by its text or through a link. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define DRAFT_PREFIX ".box-draft"

enum {
    PATHS_DEPTH_MAX = 200
};

/* The path without empty and `.` parts, so "" for the top. NULL if it is absolute, has `..`, or is
 * too long or deep. */
char *paths_relative(const char *given, struct error *err);

/* Whether any part of a path is a name of box's own: .box, or a draft. */
bool paths_is_reserved(const char *path);

/* Opens a folder below `top`, and creates what is missing of it. Adds the number of new folders to
 * `made`, unless that is NULL. */
int paths_open_folder(int top, const char *path, unsigned *made, struct error *err);

/* Likewise for the folder that holds the path's last part. */
int paths_open_parent(int top, const char *path, unsigned *made, struct error *err);
