/* The files in a box's `logs` folder that outlast a run: the agent's last screen, and for each
 * background job N:
 *
 *     N.json   its record
 *     N.log    its latest output
 *     N.old    the output before that, once N.log has filled up
 *     N.cut    empty; it exists if still earlier output has been dropped */
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "registry/places.h"

#define JOB_LOG_LAST_SCREEN "agent.txt"
#define JOB_LOG_LAST_COLORS "agent.ansi" /* the same with SGR sequences */

enum {
    JOB_LOG_VERSION = 1,
    JOB_LOG_PART_MAX = 4 << 20, /* bytes in each of N.log and N.old */
    JOB_LOG_JOBS_KEPT = 32,     /* how many ended jobs keep their files */
};

/* Opens the folder. Without `create` it may be missing. Returns -1 with errno on failure. */
int job_log_folder(const struct places *places, const char *box_id, bool create);

/* Returns the file name "N.SUFFIX". */
NEVER_NULL char *job_log_name(int64_t job, const char *suffix);

/* Fails if a later release has written one of the records. This release would skip that record, and
 * so give its number to another job. */
int job_log_refuse_newer(const struct places *places, const char *box_id, struct error *err);

/* Returns the records as an array, by rising id. One that cannot be read is left out. */
cJSON *job_log_list(int folder);

/* Returns one record, or NULL if it is missing, damaged or of another version. */
cJSON *job_log_load(int folder, int64_t job);

/* Replaces the record's file atomically. Returns 0, or -1 with errno. */
int job_log_save(int folder, const cJSON *record);

/* Deletes all files of a job. */
void job_log_remove(int folder, int64_t job);

/* Deletes the jobs that ended longest ago, until JOB_LOG_JOBS_KEPT are left. The job `latest`,
 * which has just ended, is always among those. */
void job_log_prune(int folder, int64_t latest);

/* Whether the start of the job's output has been dropped. */
bool job_log_is_cut(int folder, int64_t job);

/* Appends to the job's output. `*file` starts as -1, and stays open for the next call. What does
 * not fit on the disk is lost. */
void job_log_write(int folder, int64_t job, int *file, const char *bytes, size_t len);
