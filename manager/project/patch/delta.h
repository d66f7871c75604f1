/* Git's delta format, which builds new contents from pieces of the old ones and from new bytes. */
#pragma once

#include "base/buf.h"

enum delta_result {
    DELTA_APPLIED,
    DELTA_MALFORMED, /* or made for contents of another size */
    DELTA_TOO_LARGE,
};

/* Writes the new contents into the empty buffer `out`. A delta that declares more than `size_max`
 * bytes is refused before any work is done. */
enum delta_result delta_apply(const struct buf *delta, const struct buf *old, size_t size_max,
                              struct buf *out);
