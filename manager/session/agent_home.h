/* Readies the folders that a lasting box mounts: its home, and its agent's settings and login. */
#pragma once

#include "policy/plan.h"

/* Call it with the box's run lock held. Adds what the user should know to `notices`. */
int agent_home_prepare(const struct places *places, const struct record *record,
                       const struct agent *agent, const struct plan *plan, struct strv *notices,
                       struct error *err);

/* login.c: brings the API keys of the host's login into the one in `folder`. */
int login_import(const struct places *places, const struct agent *agent, const char *folder,
                 struct strv *notices, struct error *err);
