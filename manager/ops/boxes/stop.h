/* Stops a box: ends its agent and all its jobs. */
#pragma once

#include "ops/context.h"

struct stop_request {
    /* NULL means the current project's box. Outside any project, it means the only running box. */
    const char *box;

    /* Optional. Called as soon as the box is known to be stopped. That is before the check of the
     * files that the host runs, which can take a while and whose report comes as notices. */
    void (*stopped)(void *data, const char *box_name, bool was_running);
    void *data;
};

/* Waits until the box is gone. A box that does not run is no error. */
int op_stop(struct op_context *op, const struct stop_request *request, struct error *err);
