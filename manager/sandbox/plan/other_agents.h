/* A box that `box mcp` starts: its client is the agent, and gets nothing of another's. */
#pragma once

#include "sandbox/plan/layers.h"

/* The layer of a flag that makes the shell the agent for one start, so that the box holds no
 * agent's keys, login, settings or history. The box does not remember it. */
#define START_WITHOUT_AGENT "box mcp"

bool other_agents_are_left_out(const struct policy *policy);

/* Whether a start without that flag would show something that an agent has left in the box. */
bool other_agents_have_run(const struct places *places, const struct record *record);
