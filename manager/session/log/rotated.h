/* Follows a log that is kept in two files: when the newer one is full, its writer renames it to the
 * older one and starts again. A job's output and the log of events are both kept this way. */
#pragma once

#include "base/buf.h"

/* Appends to `text` all that has been written since the last call, across a rotation too. `*file`
 * holds the position: it starts as -1, and the caller closes it after the last call. */
void rotated_log_read(int folder, const char *newest_name, const char *older_name, int *file,
                      struct buf *text);
