/* What is to be removed from a job's output. session/redact applies these rules. */
#pragma once

#include "base/strv.h"

#include <stdint.h>

struct redact_rules {
    bool secrets;        /* redact keys and tokens */
    bool pii;            /* redact personal data */
    struct strv values;  /* secrets whose exact text is known */
    uint64_t max_output; /* in bytes; 0 for no limit */
};

/* Whether the output has to be filtered at all. */
static inline bool redact_rules_are_on(const struct redact_rules *rules)
{
    return rules->secrets || rules->pii || rules->max_output;
}

static inline void redact_rules_free(struct redact_rules *rules)
{
    strv_free(&rules->values);
    *rules = (struct redact_rules){0};
}
