/* Logs an agent in for all boxes, from a box that is empty and exists only for that. So nothing of
 * a project, and nothing that an agent has written earlier, is near the new credentials. */
#pragma once

#include "ops/start/job.h"

struct login_request {
    const char *agent;       /* NULL for the one that a new box would get */
    const struct strv *args; /* the agent's arguments; if empty, those of its profile's "login" */
};

/* Runs the agent in the foreground. Notices say what has changed in the shared login. */
int op_login(struct op_context *op, const struct login_request *request, struct job_result *result,
             struct error *err);
