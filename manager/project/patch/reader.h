/* A cursor over the lines of a patch, shared by the parts of the parser. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct patch_reader {
    const char *line; /* the current line, which is not NUL-terminated */
    size_t len;       /* its length without the newline */
    size_t number;    /* its line number, from 1 */
    const char *end;  /* of the whole patch */

    size_t commit;          /* how many commit messages have begun so far */
    size_t hunk_count;      /* in all files so far */
    uint64_t inflated_size; /* of all binary blocks so far */

    struct error *err;
};

/* Returns a reader at the first line of `text`. */
struct patch_reader patch_reader_start(const char *text, size_t len, struct error *err);

/* Moves to the next line. Past the end of the patch, every line is empty. */
void patch_reader_advance(struct patch_reader *reader);

bool patch_reader_at_end(const struct patch_reader *reader);
bool patch_reader_starts_with(const struct patch_reader *reader, const char *prefix);

/* Whether this line and the next are the `--- NAME` and `+++ NAME` that precede a file's hunks. */
bool patch_reader_at_names(const struct patch_reader *reader);

/* Returns a copy of what follows `prefix` on this line, without a final CR. Returns NULL if the
 * line starts otherwise, holds a NUL, or is too long for a header. */
char *patch_reader_header_value(const struct patch_reader *reader, const char *prefix);

/* Sets the error "line N of the patch: REASON", and returns -1. */
int patch_reader_fail(const struct patch_reader *reader, const char *reason);
