/* Temporary names for new files that are not in place yet, and for old files that are being
 * replaced. If a job is killed while it uses such names, a later sweep cleans up after it. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

/* For init, in a box with a persistent home: sweeps, and makes the jobs that it forks later keep a
 * journal of their names. Without this call there are no journals and no sweeps. */
void fs_temp_enable_journal(void);

/* Each returns an unused name in the directory of `path`, which is absolute. If the job is killed,
 * the sweep removes a new file, and moves a backup back to `path` if that name is still free. */
NEVER_NULL char *fs_temp_name_for_new(const char *path);
NEVER_NULL char *fs_temp_name_for_backup(const char *path);

bool fs_is_temp_name(const char *path);

/* Cleans up after the jobs that ended without calling fs_temp_finish. */
void fs_temp_sweep(void);

/* Declares that this job no longer uses any temporary name. */
void fs_temp_finish(void);
