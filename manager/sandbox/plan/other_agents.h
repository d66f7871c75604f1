/* A box that `box mcp` starts has no agent in it: the MCP client is the agent. That client must not
 * see the keys, logins, settings or history that other agents have left in the same box. */
#pragma once

#include "sandbox/plan/layers.h"

/* To start a box in that way, add a flag with this layer that makes the shell the agent. The box
 * does not remember that choice. */
#define START_WITHOUT_AGENT "box mcp"

/* Whether the policy has that flag. */
bool other_agents_are_left_out(const struct policy *policy);

/* Whether a start without that flag would show something that an agent has left in the box. */
bool other_agents_have_run(const struct places *places, const struct record *record);
