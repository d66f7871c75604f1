/* Uses a file's status to tell whether it has changed, so that it need not be read again. */
#pragma once

#include "project/store/catalog.h"

#include <sys/stat.h>

/* Makes an entry without a digest, which borrows `path`. It gets ENTRY_RACY if the ctime is so
 * recent that another change could still get the same one. */
struct entry hostruns_entry_from_stat(const char *path, const struct stat *info);

/* Returns true if the status `now` proves that nothing has changed since `known` was recorded.
 * `known` may be NULL. An entry with any flag proves nothing. */
bool hostruns_entry_is_unchanged(const struct entry *known, const struct entry *now);

/* Returns true for a FIFO, a socket or a device. */
bool hostruns_entry_is_special(const struct entry *entry);
