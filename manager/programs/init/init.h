/* The parts of box-init, which is PID 1 in every box and the ancestor of all its jobs. */
#pragma once

#include "base/error.h"
#include "programs/init/watcher.h"
#include "session/protocol/job_spec.h"

/* scopes.c: keeps signals and Unix sockets inside the box, as far as the kernel can. */
int scopes_apply(const struct strv *host_sockets, bool nested, struct error *err);

/* keeper.c: runs the one job that `channel` asks for, and watches over all that it starts. */
_Noreturn void keeper_run(int channel);

/* factory.c */
_Noreturn void factory_run(int channel);

/* command.c: turns the calling child into the job's command, or says why not and exits. A failure
 * of box's own, rather than of the command, also goes into `failure`. */
_Noreturn void command_exec(struct job_spec *spec, const int streams[3], int terminal, pid_t keeper,
                            const struct watcher *watcher, struct error *failure);

/* shell_state.c: what `box exec --session` keeps from one call to the next. */

/* Applies the kept state to the spec, and has a shell run its command. False if a newer box
 * has written that state. */
bool shell_state_enter(struct job_spec *spec, pid_t keeper);

/* Run by that shell as it exits: writes down its folder and environment. */
int shell_state_dump(const char *file);

/* Keeps what the dump shows to differ from the spec's own environment. */
void shell_state_keep(const struct job_spec *spec, pid_t keeper);
