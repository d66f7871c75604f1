/* The sentinel is a process that makes the last check for a throw-away box if the command that runs
 * the box is killed. So the user's later edits are not taken for the box's, and a box that has
 * changed nothing leaves no state behind. If it dies too, the next command makes that check. */
#pragma once

#include "project/hostruns/hostruns.h"

/* Starts it, after hostruns_run_starting and hostruns_unlock. The box has ended when the process
 * `helper` has. hostruns_run_ended ends the sentinel. */
void hostruns_sentinel_start(struct hostruns *hostruns, pid_t helper);
