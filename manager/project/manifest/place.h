/* Takes what a box has made into the workspace. The box has ended, and none of it is believed. */
#pragma once

#include "base/error.h"
#include "programs/unpack/quota.h"

/* Takes `name` and all below it from the quota. Removes each .box, and counts those in `dropped`;
 * clears the setuid and setgid bits of files; and fails for anything but files, folders and links.
 */
int place_inspect(int folder, const char *name, struct quota *quota, unsigned *dropped,
                  struct error *err);

/* Moves `name` to a path below `top`, "" for that itself. Folders merge, and a file or link
 * replaces an earlier one. */
int place_merge(int folder, const char *name, int top, const char *path, struct error *err);
