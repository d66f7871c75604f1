/* Waits for a job to end, or ends it. Both also work for a job that has ended already, and in a box
 * that has stopped. */
#pragma once

#include "ops/context.h"
#include "session/protocol/messages.h"

struct wait_job_request {
    const char *box;
    int64_t job;
};

/* Waits for as long as it takes. Fails if the job was lost when its box was killed. */
int op_wait_job(struct op_context *op, const struct wait_job_request *request,
                struct job_ending *result, struct error *err);

struct kill_job_request {
    const char *box;
    int64_t job;
    int signal; /* the first one to send; with 0 the supervisor chooses */
};

/* Ends the job and all that it has started, and waits until they are gone. */
int op_kill_job(struct op_context *op, const struct kill_job_request *request, struct error *err);
