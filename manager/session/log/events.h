/* A box's log of events, as JSON lines in its `logs` folder: EVENTS_FILE, and before that
 * EVENTS_OLDER. The supervisor writes it, and so do calls as they pass the guards. */
#pragma once

#include "base/json.h"
#include "registry/places.h"
#include "session/net/hosts.h"

#define EVENTS_FILE "events.log"
#define EVENTS_OLDER "events.old"

enum {
    EVENTS_VERSION = 1,
    EVENTS_PART_MAX = 1 << 20,
    EVENTS_COMMAND_MAX = 1024 /* bytes of a job's command; the rest is left out */
};

/* Opens the folder of a box's log; or, for `box_id` NULL, that of the runs in folders that have no
 * box. -1 with errno. */
int events_folder(const struct places *places, const char *box_id, bool create);

/* Adds the time and the format's version to the event, and appends it. `*file` starts as -1.
 * Failure sets errno. */
int events_append(int folder, int *file, cJSON *event);

/* The HOST:PORT that an event, a question or a refusal is about. */
struct endpoint_text events_place(const cJSON *event);

/* A call's tool and arguments on one line, with all that is hostile escaped. */
NEVER_NULL char *events_call(const cJSON *call);

/* What happened, in words, without the time and the kind. It may hold hostile text. */
NEVER_NULL char *events_text(const cJSON *event);
