/* Reads what the agent or a background job has printed. All of it may be hostile. */
#pragma once

#include "base/buf.h"
#include "ops/context.h"

/* Where output goes as it is read. */
struct logs_sink {
    /* Called once with all output so far, even if there is none, and then with each new piece.
     * Returns false to stop following. */
    bool (*write)(void *data, const struct buf *output);
    void *data;
};

struct job_logs_request {
    const char *box;
    int64_t job;
    bool follow; /* until the job ends */
    struct logs_sink sink;
};

/* Reads a background job's output, also in a box that has stopped. */
int op_job_logs(struct op_context *op, const struct job_logs_request *request, struct error *err);

struct agent_logs_request {
    const char *box;
    bool follow; /* until the agent ends */
    struct logs_sink sink;
};

/* Reads the agent's scrollback and screen as plain text. Once the agent has ended, only its last
 * screen is left. */
int op_agent_logs(struct op_context *op, const struct agent_logs_request *request,
                  struct error *err);

struct screen_request {
    const char *box;
    bool color; /* keep the SGR sequences */

    /* For a caller that asks again and again, and would rather fail than wait: the longest wait for
     * the supervisor. With 0, the operation even waits for a box that is starting or stopping. */
    int timeout_ms;
};

/* Appends the agent's screen to `result`, as lines; or its last screen if it has ended. Several
 * threads may call this at once. */
int op_screen(struct op_context *op, const struct screen_request *request, struct buf *result,
              struct error *err);
