/* A box's log of events: one JSON object a line, in its `logs` folder. The newest events are in
 * EVENTS_FILE, which becomes EVENTS_OLDER when it is full. The supervisor writes to the log, and so
 * does each call as it passes the guards.
 *
 * events.c writes the log, and events_text.c describes an event in words. */
#pragma once

#include "base/json.h"
#include "registry/places.h"
#include "session/net/hosts.h"

#define EVENTS_FILE "events.log"
#define EVENTS_OLDER "events.old"

enum {
    EVENTS_VERSION = 1,
    EVENTS_PART_MAX = 1 << 20, /* bytes in each of the two files */
    EVENTS_COMMAND_MAX = 1024  /* bytes of a job's command; the rest is left out */
};

/* Opens the folder of a box's log. For `box_id` NULL, it opens the folder of the log that is shared
 * by all runs in folders without a box. Returns -1 with errno on failure. */
int events_folder(const struct places *places, const char *box_id, bool create);

/* Adds the time and the format's version to the event, and appends it to the log. `*file` starts
 * as -1, and stays open for the next call. Returns 0, or -1 with errno. */
int events_append(int folder, int *file, cJSON *event);

/* Returns the HOST:PORT that an event, a question or a refusal is about. */
struct endpoint_text events_place(const cJSON *event);

/* Returns a call's tool and arguments on one line, escaped for a terminal. */
NEVER_NULL char *events_call(const cJSON *call);

/* Returns what happened, in words, without the time and the kind. The text is not escaped. */
NEVER_NULL char *events_text(const cJSON *event);
