/* The supervisor's updates to the box's record in the registry. The box goes on if one fails. */
#pragma once

#include "programs/supervisor/supervisor.h"

/* Merges the keys of the object `changes` into the record. */
void box_record_update(const struct supervisor *supervisor, const cJSON *changes);

/* Sets one key, and takes over `value`. */
void box_record_set(const struct supervisor *supervisor, const char *key, cJSON *value);
