/* Writes the body of one file's patch, in git's form for text or for binary files. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

/* Appends unified hunks with three lines of context. Returns false, and appends nothing, if either
 * side is not text: if it holds a NUL or has more than LINES_MAX lines. */
bool hunks_write_text(const struct buf *before, const struct buf *after, struct buf *out);

/* Appends both contents in full, so that the patch applies in either direction. */
void hunks_write_binary(const struct buf *before, const struct buf *after, struct buf *out);
