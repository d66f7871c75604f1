/* Matching paths against globs in which `**` stands for any number of names, including none.
 *
 * A glob is split into parts at each slash. Every part but `**` matches one name, as in fnmatch(3).
 * Empty parts are ignored, in globs and in paths, so a leading slash makes no difference: a caller
 * that tells absolute paths from relative ones must check that itself.
 *
 * Matching keeps the set of all places in the glob that the names so far can lead to, and never
 * backtracks. So it compares at most (parts x names) times. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

/* Only `pattern` is required. Nothing here is copied or freed. */
struct glob {
    const char *pattern;

    /* The parts in this many leading bytes are plain names, whatever characters they hold. */
    size_t literal_len;

    bool ignore_case;

    /* A part also matches the name that is spelled just like it, as `[id]` does the name "[id]". */
    bool match_own_spelling;

    /* A NULL-terminated list of names that `**` does not pass through, unless it is the last part.
     * Any other part can still match them. */
    const char *const *barriers;

    const void *owner; /* free for the caller, to find out which rule a cursor belongs to */
};

/* Whether the glob matches the whole path. */
bool glob_match(const struct glob *glob, const char *path);

/* Whether the glob matches the path, or a directory above it. */
bool glob_match_prefix(const struct glob *glob, const char *path);

/* The rest matches step by step, for a walk that looks for several globs at once:
 *
 *     glob_start(&here, &globs[i]);               for each glob
 *     glob_step(&here, name, is_dir, &next);      for each entry of the directory
 *
 * A complete cursor in `next` means that its glob matches the entry. After glob_drop_complete,
 * `next` is the set for the entry's own entries. If it is empty, nothing below can match. */

/* A place in one glob. */
struct glob_cursor {
    const struct glob *glob;
    const char *part; /* what the next name must match; points into the pattern */
};

/* The cursors of each glob are together, in the order of the glob_start calls. Zero is empty. */
struct glob_cursors {
    struct glob_cursor *items;
    size_t count;
    size_t capacity;
};

#define autocursors CLEANUP(glob_cursors_free)

/* Adds the start of a glob, which must outlive the set and every set that is derived from it. */
void glob_start(struct glob_cursors *set, const struct glob *glob);

/* Replaces the contents of `next` with where the cursors in `here` stand after `name`. A name that
 * is not a directory can match only the last part of a glob. */
void glob_step(const struct glob_cursors *here, const char *name, bool is_dir,
               struct glob_cursors *next);

/* Whether the names so far have matched the whole glob. */
bool glob_is_complete(const struct glob_cursor *cursor);
void glob_drop_complete(struct glob_cursors *set);

/* Whether the cursor is within the glob's `literal_len`. If all are, a walk need not list the
 * directory: only the names that glob_part returns can match. */
bool glob_is_literal(const struct glob_cursor *cursor);

/* A copy of the part that the next name must match. */
NEVER_NULL char *glob_part(const struct glob_cursor *cursor);

void glob_cursors_free(struct glob_cursors *set);
