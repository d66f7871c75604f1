/* Finds the state of a project that has moved. A state directory (state.h) is named after the
 * project's path, so beside it lies a symbolic link that is named after the identity of the
 * project's folder, and holds that path. The link is deleted with the state. */
#pragma once

#include "registry/places.h"

/* Makes the link for the folder that is now at `project`, unless there is one. `dir` is the
 * project's locked state directory, or -1. */
void folder_link_add(int dir, const char *project);

/* Deletes the link for the folder that is now at `project`, whichever path it holds. */
void folder_link_remove(int dir, const char *project);

/* Deletes the links that were made for the state directory `dir`. */
void folder_link_remove_all(int dir);

/* Returns the path that the folder at `project` has moved from, if it has state there. Or NULL. */
char *folder_link_former_path(const struct places *places, const char *project);
