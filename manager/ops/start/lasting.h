/* Gets a connection to a project's own box, and starts the box if it does not run. */
#pragma once

#include "ops/start/fit.h"
#include "session/client/client.h"

struct lasting_request {
    const struct record *record;
    enum box_purpose purpose;
    bool fresh; /* first delete the box's history and home; refused while it runs */
};

/* Returns 1 if it has started the box, and 0 if that was running already, with the options in the
 * context's policy: any others are an error. `client` may be connected to the box already. */
int lasting_connect(const struct op_context *op, const struct lasting_request *request,
                    struct client *client, struct error *err);
