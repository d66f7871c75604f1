/* The changes in a served box's project, for its client. They are found on the host, so they are
 * limited here to the files that the box itself can see. */
#pragma once

#include "ops/changes/diff.h"
#include "ops/serve/served_box.h"

struct visible_diff_request {
    uint64_t since;   /* a snapshot's number */
    const char *path; /* only at and below this, as the box or the host names it */
};

/* Also connects `client` to the box, so that the caller can redact the result by the policy in
 * `client->box`. */
int op_visible_diff(const struct op_context *op, const struct served_box *served,
                    const struct visible_diff_request *request, struct client *client,
                    struct diff_result *result, struct error *err);
