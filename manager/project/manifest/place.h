/* Checks what a box has fetched, and moves it into the workspace. The box has ended by then, and
 * nothing that it has made is trusted. */
#pragma once

#include "base/error.h"
#include "programs/unpack/quota.h"

/* Walks `name` in `folder`, and charges all of it to the quota. Removes each .box, and counts those
 * in `dropped`. Clears the setuid, setgid and sticky bits of files. Fails for anything but files,
 * folders and links; if the quota runs out, that is recorded in `quota` and not in `err`. */
int place_inspect(int folder, const char *name, struct quota *quota, unsigned *dropped,
                  struct error *err);

/* Moves `name` in `folder` to `path` below `top`; "" is `top` itself. Folders are merged, and a
 * file or link replaces an earlier one. */
int place_merge(int folder, const char *name, int top, const char *path, struct error *err);
