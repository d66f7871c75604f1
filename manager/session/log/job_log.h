/* What outlasts a run, in the `logs` folder of a box: the agent's last screen, and for each
 * background job N its record N.json and its output, in N.log and before that N.old. An empty
 * N.cut tells that still earlier output is gone. */
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "registry/places.h"

#define JOB_LOG_LAST_SCREEN "agent.txt"
#define JOB_LOG_LAST_COLORS "agent.ansi" /* the same with SGR sequences */

enum {
    JOB_LOG_VERSION = 1,
    JOB_LOG_PART_MAX = 4 << 20, /* of each of the two files */
    JOB_LOG_JOBS_KEPT = 32,     /* ended ones */
};

/* Opens the folder. Without `create` it may be missing: -1 with errno. */
int job_log_folder(const struct places *places, const char *box_id, bool create);

NEVER_NULL char *job_log_name(int64_t job, const char *suffix);

/* Fails if a later release has written one of the records: its number would be given out again. */
int job_log_refuse_newer(const struct places *places, const char *box_id, struct error *err);

/* The records, as an array by rising id. One that cannot be read is left out. */
cJSON *job_log_list(int folder);
cJSON *job_log_load(int folder, int64_t job);
int job_log_save(int folder, const cJSON *record);

void job_log_remove(int folder, int64_t job);

/* Deletes the jobs that ended longest ago, down to JOB_LOG_JOBS_KEPT with `latest` among them. */
void job_log_prune(int folder, int64_t latest);

bool job_log_is_cut(int folder, int64_t job);

/* Appends to the output. `*file` starts as -1, and stays open. What does not fit on disk is lost.
 */
void job_log_write(int folder, int64_t job, int *file, const char *bytes, size_t len);

/* Reads on in a log of two files, and into the next one when the supervisor has begun that. `*file`
 * starts as -1. */
void job_log_read_on(int logs, const char *name, const char *older_name, int *file,
                     struct buf *text);
