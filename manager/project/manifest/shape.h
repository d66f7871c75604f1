/* What the JSON objects in a manifest share when they are validated. See base/json_shape.h. */
#pragma once

#include "base/json_shape.h"

/* What other tools call our keys, for "did you mean". */
extern const struct json_synonym manifest_synonyms[];

/* Reads a member that must be a whole number of at least `min`. */
int manifest_read_number(const cJSON *member, int64_t min, uint64_t *number, struct error *err);
