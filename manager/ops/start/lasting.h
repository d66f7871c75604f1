/* Gets a connection to a lasting box, and starts the box if it does not run. A lasting box is a
 * project's own, with a record and a supervisor; the other kind is a throw-away box. */
#pragma once

#include "ops/start/fit.h"
#include "session/client/client.h"

struct lasting_request {
    const struct record *record;
    enum box_purpose purpose;
    bool fresh; /* first delete the box's history and home; refused while it runs */
};

/* Returns 1 if it has started the box, and 0 if the box was running already. Fails if the running
 * box lacks an option that the context's policy has. `client` may be connected already. */
int lasting_connect(const struct op_context *op, const struct lasting_request *request,
                    struct client *client, struct error *err);
