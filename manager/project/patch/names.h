/* Reads and writes the file names in a patch's headers. Git puts unusual names in C's quotes. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

/* The name on the side where a file does not exist. */
#define PATCH_NO_FILE "/dev/null"

/* Parses what follows "--- ", "+++ " or "rename from ": a name, and perhaps a tab and a date.
 * Returns the name, or NULL if it is malformed. Sets `is_absent` to whether this marks a file that
 * does not exist: by PATCH_NO_FILE, or by the date 1970, as `diff -N` does. */
char *patch_name_parse(const char *text, bool *is_absent);

/* Parses what follows "diff --git ". Returns the name without its prefix if both names are the
 * same file's, and NULL otherwise. */
char *patch_name_parse_git_header(const char *text);

/* Returns what follows the first directory in `name`, or NULL if there is no such part. */
const char *patch_name_strip_directory(const char *name);

/* Returns `prefix` and `path` as one name for a header, quoted if it needs to be. */
NEVER_NULL char *patch_name_format(const char *prefix, const char *path);
