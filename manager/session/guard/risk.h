/* How much a call could do, by the lists in profiles/risks.json. */
#pragma once

#include "session/guard/guard.h"
#include "session/guard/script.h"

enum risk {
    RISK_LOW, /* it only reads */
    RISK_MEDIUM,
    RISK_HIGH
};

/* For a high risk, `*why` is set to a sentence that the caller frees. */
enum risk risk_of(const struct guard_call *call, const struct script *script, char **why);

NEVER_NULL const char *risk_name(enum risk risk);
