/* Types text to the agent, or writes it to a background job's input. */
#pragma once

#include "base/buf.h"
#include "ops/context.h"

struct send_request {
    const char *box;
    bool to_job; /* and not to the agent */
    int64_t job;

    const struct buf *text; /* may be empty */
    bool press_enter;       /* after the text */
    bool close_input;       /* after that; only for a job */
};

/* The box must be running. The call passes the guards, like a command. */
int op_send(struct op_context *op, const struct send_request *request, struct error *err);
