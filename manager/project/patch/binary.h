/* How a patch carries bytes that are not text: as a zlib stream, in lines of base 85. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

/* Compresses `data` and appends its lines to `out`. */
void patch_binary_encode(const struct buf *data, struct buf *out);

/* Appends the bytes of one line, given without its newline. Returns false if it is malformed. */
bool patch_binary_decode_line(const char *line, size_t len, struct buf *deflated);

/* Inflates into the empty buffer `out`. Returns false unless `deflated` is one intact stream of
 * exactly `size` bytes. It stops as soon as there are more, so `size` bounds time and memory. */
bool patch_binary_inflate(const struct buf *deflated, size_t size, struct buf *out);
