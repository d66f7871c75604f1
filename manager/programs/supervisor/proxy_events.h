/* What the supervisor does with the proxy's events: questions, decisions, rules and refusals. */
#pragma once

#include "base/wire.h"
#include "programs/supervisor/supervisor.h"

/* Logs a MSG_NET_EVENT, and updates what the status and the greeting say about the network. */
void proxy_events_handle(struct supervisor *supervisor, const struct message *message);
