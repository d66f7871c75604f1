/* Whether the agent works, idles or wants its user, as far as its output tells. */
#pragma once

#include "session/term/scan.h"

/* Zero is an idle one. Times come from io_clock_ms. */
struct activity {
    int64_t working_until;
    int64_t echo_until;
    bool says_working; /* with OSC 7501 */
    bool attention;
};

void activity_on_token(struct activity *activity, const struct token *token);
void activity_on_output(struct activity *activity, int64_t now);

/* Output right after input or a resize is only the reaction to it. */
void activity_on_prompting(struct activity *activity, int64_t now);

bool activity_is_working(const struct activity *activity, int64_t now);
