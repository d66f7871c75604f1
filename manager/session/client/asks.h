/* The questions that wait for the user: a box's proxy asks about a host, a guarded call about
 * itself. All text in them may be hostile. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

/* Sockets in the runtime folder that take answers without a supervisor. A process id follows. */
#define RUN_SOCKET_PREFIX "run-"
#define CALL_SOCKET_PREFIX "call-"

/* Adds the questions of a box's status to `all`, each with "box", "box_id" and "path". */
void asks_add_of_box(cJSON *all, const cJSON *asks, const char *name, const char *id,
                     const char *path);

/* Adds those of throw-away boxes and of calls, each with "box" and "socket". */
void asks_add_loose(cJSON *all, const struct places *places, int timeout_ms);

/* NULL if there is none with that id. */
const cJSON *asks_find(const cJSON *all, const char *id);

static inline bool asks_is_call(const cJSON *ask)
{
    return json_get(ask, "tool");
}

/* What a question is about: HOST:PORT, or a call with its arguments. */
NEVER_NULL char *asks_subject(const cJSON *ask);
