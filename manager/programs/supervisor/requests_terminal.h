/* The requests that use the agent's terminal. */
#pragma once

#include "programs/supervisor/peer.h"

/* MSG_ATTACH. If there is a terminal, it takes over the connection, and the peer is dropped. */
void serve_attach(const struct peer_request *request);

/* MSG_SCREEN. */
void serve_screen(const struct peer_request *request);

/* MSG_SEND: input for the agent, or for the background job that the request names. */
void serve_send(const struct peer_request *request);

/* MSG_CALL_WAITS. */
void serve_call_waits(const struct peer_request *request);
