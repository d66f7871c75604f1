/* A project's folders, and the anchors of the host-runs list in them. Only a folder whose ctime has
 * moved is read again, so that the cost grows with the number of folders, not with that of files.
 */
#pragma once

#include "project/hostruns/list.h"
#include "project/store/catalog.h"

#include <sys/stat.h>

/* Brings `index`, which may be empty, up to date. A folder that cannot be searched is marked
 * ENTRY_UNREAD. Returns whether anything is different; `names` gets how many were listed. */
bool folder_index_update(int project, const struct hostruns_list *list, struct catalog *index,
                         size_t *names);

/* An entry without a digest. It is ENTRY_RACY while another change could get the same ctime. */
struct entry folder_index_entry(const char *path, const struct stat *info);

/* Whether `known`, which may be NULL, still stands for what has the status `now`. */
bool folder_index_vouches(const struct entry *known, const struct entry *now);
