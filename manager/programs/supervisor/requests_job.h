/* The requests that start a job, signal it or wait for it. */
#pragma once

#include "programs/supervisor/peer.h"

/* A client starts a job with MSG_JOB_START or MSG_AGENT_START, then MSG_OUTPUT_RULES if it has any,
 * and then MSG_SPAWN. */
void serve_announcement(const struct peer_request *request);
void serve_output_rules(const struct peer_request *request);
void serve_spawn(const struct peer_request *request);

/* Starts the agent whose MSG_SPAWN was held back, if any. Call this before each of a peer's
 * requests.
 */
void start_held_agent(struct peer *peer);

/* MSG_SIGNAL and MSG_TERMINATE, for the job that the peer owns. */
void serve_signal(const struct peer_request *request);

/* MSG_JOB_WAIT and MSG_JOB_KILL. */
void serve_wait_or_kill(const struct peer_request *request);

/* Returns the job that the request's key "job" names. If there is none, it refuses the request and
 * returns NULL. */
struct job *find_requested_job(const struct peer_request *request);
