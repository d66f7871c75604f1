/* Readies the folders that a lasting box mounts: its home, and its agent's settings and login. */
#pragma once

#include "sandbox/plan/plan.h"

/* Call it with the box's run lock held. Adds what the user should know to `notices`. */
int agent_home_prepare(const struct places *places, const struct record *record,
                       const struct agent *agent, const struct plan *plan, struct strv *notices,
                       struct error *err);
