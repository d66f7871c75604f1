/* Reads or follows a log of events: see session/log/events.h. */
#pragma once

#include "ops/context.h"

struct logged_event {
    int64_t time;      /* in seconds since 1970 */
    const char *kind;  /* such as "start" or "refused" */
    const cJSON *json; /* the whole line, whose keys depend on the kind; see events_text */
};

struct events_request {
    /* With NULL in a folder that has no box, this falls back on the log of `runs`. */
    const char *box;

    /* Reads the log that is shared by the throw-away boxes in folders without a box. */
    bool runs;

    /* Receives each event, oldest first. */
    void (*event)(void *data, const struct logged_event *event);

    /* Set this to follow the log, across stops and starts of the box. It is called each time the
     * end is reached, should wait for `interval_ms`, and returns false to stop following. */
    bool (*wait)(void *data, int interval_ms);

    void *data;
};

/* Skips damaged lines, and fails at one that a later release has written. */
int op_events(struct op_context *op, const struct events_request *request, struct error *err);
