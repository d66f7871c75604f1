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

/* The supervisor's descriptors. Those of the helper follow. */
enum {
    START_DESCRIPTION_FD = 3,
    START_LOCK_FD,
    START_LISTENER_FD,
    START_CLIENT_FD,
    START_FIRST_FD
};

/* Returns 1 if it started the box, and 0 if that was running: then with the options in the flags,
 * since any others are an error. */
int start_box(const struct start_request *request, struct client *client, struct strv *notices,
              struct error *err);

/* Fails where the box that a greeting describes cannot run its agent for this request. */
int start_check_agent(const struct start_request *request, const cJSON *box, struct error *err);

/* Returns the box's listening socket, and notes its path in the greeting. */
int start_listen(const struct places *places, cJSON *box, struct error *err);

/* Where a box writes, for registry/busy.h: its project, and the grants in a plan's `git`. Either
 * may be NULL. */
void start_list_writable(const char *project, const cJSON *git, struct strv *paths);

/* A plan, as a greeting describes it. */
cJSON *start_describe(const struct layers_input *input, const struct layers *layers,
                      const struct plan *plan);
