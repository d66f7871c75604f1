/* A call that waits for the user. It listens in the runtime folder, which no box sees, and speaks
 * the `list` and `answer` of a box's proxy. */
#pragma once

#include "session/guard/record.h"

/* Waits for the answer, logs it, and returns 0 if that is yes. */
int question_ask(const struct guard_call *call, struct call_record *record, uint64_t timeout_ms,
                 struct error *err);
