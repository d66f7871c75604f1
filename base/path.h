/* Paths as text. Only the last two functions look at the file system. */
#pragma once

#include "base/strv.h"

NEVER_NULL char *path_join(const char *dir, const char *name);
NEVER_NULL char *path_parent(const char *path);
NEVER_NULL const char *path_name(const char *path);

/* The rest of `path` below `dir`: "" for `dir` itself, NULL if it lies elsewhere. */
const char *path_below(const char *path, const char *dir);
bool path_within(const char *path, const char *dir);
bool path_within_any(const char *path, const struct strv *dirs);

/* An absolute path without empty, `.` and `..` parts. */
NEVER_NULL char *path_clean(const char *path);

/* Makes a path as people write it absolute: `~` is `home`, and relative ones start at `base`. */
NEVER_NULL char *path_expand(const char *path, const char *home, const char *base);

/* The reverse, for display: `home` becomes `~`. */
NEVER_NULL char *path_abbreviate(const char *path, const char *home);

/* Resolves the links in an absolute path, whose end need not exist. Adds the place of each link
 * that it follows to `links`, unless that is NULL. Returns NULL for a loop. */
char *path_resolve(const char *path, struct strv *links);

/* Whether both paths exist and lead to one file or folder, as a bind mount's two names do. */
bool path_is_same_file(const char *a, const char *b);
