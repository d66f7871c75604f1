/* Lists a box's jobs. A background job that has ended is known from its record, and so is listed
 * for a stopped box too. */
#pragma once

#include "ops/context.h"
#include "session/protocol/messages.h"

enum job_info_state {
    JOB_INFO_RUNNING,
    JOB_INFO_EXITED,
    JOB_INFO_LOST, /* its box was killed, so nobody has recorded its end */
};

struct job_info {
    int64_t id;
    char *kind; /* "agent", "prompt", "foreground" or "background" */
    struct strv command;
    bool has_terminal;
    enum job_info_state state;
    int64_t started; /* in seconds since 1970 */

    int64_t ended;            /* likewise; 0 unless it has exited */
    struct job_ending ending; /* its `code` is -1 unless the job has exited */
    bool truncated;           /* some of its output was cut */
    bool lingering;           /* it has exited, but processes that it started still run */
};

/* Reads a job's record, as the supervisor saves and reports it. */
void job_info_from_record(const cJSON *record, struct job_info *job);
void job_info_free(struct job_info *job);

struct list_jobs_request {
    const char *box;
};

/* By rising id. */
struct job_list {
    struct job_info *items;
    size_t count;
};

#define autojoblist CLEANUP(job_list_free)

void job_list_free(struct job_list *list);

int op_list_jobs(struct op_context *op, const struct list_jobs_request *request,
                 struct job_list *result, struct error *err);
