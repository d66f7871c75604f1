/* Boxes share a login of their own, apart from the host's.
 *
 * An OAuth refresh token works once, so a copy would log out both sides; and the host's file must
 * not be writable, as an agent may run a command that it finds there. Only API keys come across. */
#pragma once

#include "sandbox/plan/plan.h"

/* Readies the login in `folder`, and the box's links to it. */
int login_prepare(const struct places *places, const struct record *record,
                  const struct agent *agent, const char *folder, struct strv *notices,
                  struct error *err);

/* login_import.c, with the registry locked: brings in the host's API keys, and tells of an OAuth
 * login that stays behind. `dir` is `folder`. */
int login_import(const struct places *places, const struct agent *agent, int dir,
                 const char *folder, struct strv *notices, struct error *err);
