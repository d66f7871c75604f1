/* Unified diffs, as git and `diff -u` write them: reading one, and applying it to a text.
 * Nothing here touches a file. Every error has the code EINVAL. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    DIFF_FILES_MAX = 10000,
    DIFF_HUNKS_MAX = 1 << 18,
};

struct diff_hunk {
    size_t line;         /* of its header, in the diff */
    uint64_t start;      /* how many lines of the old text come before it */
    struct buf old, new; /* with the context */
    bool opens, closes;  /* it has context on one side only, and so lies at that end of the text */
};

struct diff_file {
    char *old, *new; /* both set, also for a file that is made or deleted */
    bool is_git;     /* else two names are only two guesses at one file's */
    bool is_new, is_deleted, is_copy;
    bool is_binary;              /* its one hunk holds all of the old and the new contents */
    uint32_t old_mode, new_mode; /* or 0 */
    size_t commit;               /* counts the messages of `git format-patch` */
    struct diff_hunk *hunks;
    size_t hunk_count;
};

struct diff {
    struct diff_file *files;
    size_t count;
};

#define autodiff CLEANUP(diff_free)

/* diff.c */
int diff_parse(const char *text, size_t len, struct diff *diff, struct error *err);
void diff_free(struct diff *diff);

/* diff_names.c: each takes the rest of a line, without its end. NULL or false if it is no name. */

/* After "--- ", "+++ " or "rename from ". `is_absent`: /dev/null, or the date of `diff -N`. */
char *diff_name(const char *text, bool *is_absent);

/* After "diff --git ", where both names are one file's. */
char *diff_git_name(const char *text);

/* Without its first folder, or NULL. */
const char *diff_name_below(const char *name);

/* diff_binary.c */

enum diff_packing {
    DIFF_STORED,
    DIFF_COMPRESSED,
    DIFF_DAMAGED
};

/* Appends the bytes of one line, which comes without its end. False if it is no such line. */
bool diff_binary_line(const char *line, size_t len, struct buf *packed);

/* `contents` starts empty, and is whole only for DIFF_STORED. */
enum diff_packing diff_binary_unpack(const struct buf *packed, struct buf *contents);

/* diff_apply.c: appends the new text. A hunk may have moved, but must match exactly. The search
 * draws on `steps`, so that no input takes quadratic time. */
int diff_apply(const struct diff_file *file, const struct buf *old, struct buf *new, int64_t *steps,
               struct error *err);
