/* Starts the box, takes it through the phases of enum supervisor_phase, and cleans up after it. */
#pragma once

#include "programs/supervisor/supervisor.h"

/* Starts the box and sets up the event loop, which the caller then runs until the box is gone. */
int lifecycle_start(struct supervisor *supervisor, const struct launch *launch, struct error *err);
