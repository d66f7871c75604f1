/* Takes a call from the command line through the guards. */
#pragma once

#include "cli/cli.h"
#include "session/guard/guard.h"

/* guard_check with --actor, a line for the user if the call waits, and the box's rules about
 * output added to the flags. */
int call_check(struct cli *cli, struct guard_call *call);
