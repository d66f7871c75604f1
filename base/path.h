/* Paths as text. Only path_resolve and path_is_same_file look at the file system.
 *
 * The caller frees a result of type `char *`. One of type `const char *` points into `path`. */
#pragma once

#include "base/strv.h"

/* Joins the two with a slash. If either is empty, the result is the other. */
NEVER_NULL char *path_join(const char *dir, const char *name);

/* Everything before the last slash: "/" for "/a" and for "/", and "." if there is no slash. */
NEVER_NULL char *path_parent(const char *path);

/* The last component. A path that ends with a slash, such as "/", is returned whole. */
NEVER_NULL const char *path_name(const char *path);

/* The rest of `path` below `dir`: "" for `dir` itself, and NULL if it lies elsewhere. */
const char *path_below(const char *path, const char *dir);

/* Whether `path` is `dir`, or lies below it. */
bool path_within(const char *path, const char *dir);
bool path_within_any(const char *path, const struct strv *dirs);

/* Normalizes an absolute path: the result has no empty, `.` or `..` components. */
NEVER_NULL char *path_clean(const char *path);

/* Makes a path that a user wrote absolute: `~` is `home`, and a relative path starts at `base`. */
NEVER_NULL char *path_expand(const char *path, const char *home, const char *base);

/* The reverse, for display: `home` becomes `~`. */
NEVER_NULL char *path_abbreviate(const char *path, const char *home);

/* Resolves the symbolic links in an absolute path, whose end need not exist. Adds the location of
 * each link that it follows to `links`, unless that is NULL. Returns NULL (ELOOP) for a loop. */
char *path_resolve(const char *path, struct strv *links);

/* Whether both paths exist and lead to the same inode, as the two ends of a bind mount do. */
bool path_is_same_file(const char *a, const char *b);
