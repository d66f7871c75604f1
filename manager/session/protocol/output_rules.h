/* What is to be taken out of a job's output. */
#pragma once

#include "base/strv.h"

#include <stdint.h>

struct redact_rules {
    bool secrets, pii;
    struct strv values;  /* known secrets */
    uint64_t max_output; /* 0: no limit */
};

static inline bool redact_rules_are_on(const struct redact_rules *rules)
{
    return rules->secrets || rules->pii || rules->max_output;
}

static inline void redact_rules_free(struct redact_rules *rules)
{
    strv_free(&rules->values);
    *rules = (struct redact_rules){0};
}
