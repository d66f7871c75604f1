/* Makes a call wait for the user's approval.
 *
 * The waiting process listens on a socket in the runtime folder, which no box can see. It answers
 * the same `list` and `answer` requests as a box's proxy does for its questions. */
#pragma once

#include "session/guard/record.h"

/* Waits for the answer, and logs it. Returns 0 if the call is approved. */
int question_ask(const struct guard_call *call, struct call_record *record, uint64_t timeout_ms,
                 struct error *err);
