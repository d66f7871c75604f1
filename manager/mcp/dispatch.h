/* Takes each tool call through its stages, from its request to its answer. */
#pragma once

#include "mcp/call.h"
#include "mcp/message.h"

/* For a "tools/call" request: starts its worker, or answers with an error. */
void dispatch_begin(struct server *server, struct rpc_message *message);

/* The call gets no answer. Its worker has a moment to withdraw any question that it has asked. */
void dispatch_cancel(struct call *call);

/* Moves every call on as far as it can go, and frees those that are over. Returns the milliseconds
 * until the next deadline, or -1. */
int dispatch_advance(struct server *server);
