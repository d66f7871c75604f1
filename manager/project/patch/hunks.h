/* The body of one file's patch, in git's two forms. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

/* Unified hunks with three lines of context. False, with nothing added, unless both are text. */
bool hunks_of_text(const struct buf *before, const struct buf *after, struct buf *out);

/* Both contents in full, so that the patch applies in either direction. */
void hunks_of_bytes(const struct buf *before, const struct buf *after, struct buf *out);
