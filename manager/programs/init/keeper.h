/* A keeper is the process that runs one job. It leads the job's session and adopts its orphans, so
 * that it can find and kill every process of the job. In a throw-away box, init is the keeper. */
#pragma once

/* Receives a job on `channel`, starts it, enforces its limits, and reports how it ends. Exits with
 * 0 when none of the job's processes is left. */
_Noreturn void keeper_run(int channel);
