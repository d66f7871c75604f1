/* Boxes share a login of their own, which is separate from the host's.
 *
 * It cannot be a copy: an OAuth refresh token works only once, so a copy would log both sides out.
 * Nor can it be the host's own file, which a box must not write to, since an agent may run a
 * command that it finds there. So only API keys are imported from the host. */
#pragma once

#include "sandbox/plan/plan.h"

/* Prepares the login in the host folder `folder`, and the box's links to its files. */
int login_prepare(const struct places *places, const struct record *record,
                  const struct agent *agent, const char *folder, struct strv *notices,
                  struct error *err);
