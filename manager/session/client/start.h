/* Getting a connection to a project's box, which is started if it does not run. */
#pragma once

#include "sandbox/plan/other_agents.h"
#include "sandbox/plan/plan.h"
#include "session/client/client.h"

struct start_request {
    struct layers_input input;
    bool fresh;       /* wipe its history and home first; refused if it runs */
    bool needs_agent; /* refuse to start without the agent's program */
    bool for_prompt;  /* and the shell may not stand in for it */
};

/* Returns 1 if it started the box, and 0 if that was running: then with the options in the flags,
 * since any others are an error. */
int start_box(const struct start_request *request, struct client *client, struct strv *notices,
              struct error *err);

void start_describe(const struct layers_input *input, const struct layers *layers,
                    const struct plan *plan, struct running_box *box);
