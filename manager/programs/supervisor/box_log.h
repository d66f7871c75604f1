/* The supervisor's end of the log that `box events` prints. */
#pragma once

#include "base/json.h"
#include "session/redact/redact.h"

struct box_log {
    int directory; /* not owned */
    int file;      /* -1 until the first event */

    /* Everything that any job has asked to have redacted, and a redactor for that, or NULL. */
    struct redact_rules rules;
    struct redactor *redactor;
};

void box_log_init(struct box_log *log, int directory);

/* Appends an event of the supervisor's own. `details` may be NULL, and stays the caller's. */
void box_log_add(struct box_log *log, const char *kind, const cJSON *details);

/* Appends a redacted copy of one of the proxy's events. */
void box_log_add_proxy_event(struct box_log *log, const cJSON *event);

/* Applies a job's rules to all later events of the proxy, which cannot tell which job causes one.
 */
void box_log_add_redaction(struct box_log *log, const struct redact_rules *rules);
