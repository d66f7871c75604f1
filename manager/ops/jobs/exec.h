/* Runs a command in a project's box, which is started for it if need be. */
#pragma once

#include "ops/start/job.h"

struct exec_request {
    const char *box;
    const struct strv *argv; /* NULL for the user's shell */
    const char *session;     /* optional: keeps the folder and exported variables under this name */
    bool capture;            /* op_exec puts the output into its result, and not on our streams */
};

/* Runs the command in the foreground, and waits for its end. */
int op_exec(struct op_context *op, const struct exec_request *request, struct job_result *result,
            struct error *err);

struct background_job {
    int64_t id;
    cJSON *record; /* as the supervisor has stored it */
};

/* Returns as soon as the job has started. The caller frees its record. */
int op_exec_background(struct op_context *op, const struct exec_request *request,
                       struct background_job *result, struct error *err);
