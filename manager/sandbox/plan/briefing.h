/* The few lines that tell an agent what its box allows, so that it does not fight the sandbox. */
#pragma once

#include "sandbox/plan/plan.h"

#define INSIDE_AGENT "/run/box/agent" /* files that box gives the agent */

struct builder;

/* Adds them as a file, if the agent takes them. Call it once the denials are resolved. */
void briefing_add(struct builder *builder, const struct agent *agent, const struct strv *providers);

/* The lines in a plan, or NULL. */
const char *briefing_find(const struct plan *plan);
