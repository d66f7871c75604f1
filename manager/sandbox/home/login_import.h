/* What a box's login takes from the host's: API keys, and nothing else. A tenant's takes nothing.
 */
#pragma once

#include "sandbox/agent/agent.h"

/* Copies the host's API keys to the login in `folder`, which `dir` is a descriptor of. Adds a
 * notice if an OAuth login stays behind. For the shared login, the caller holds its lock. */
int login_import(const struct places *places, const struct agent *agent, int dir,
                 const char *folder, struct strv *notices, struct error *err);
