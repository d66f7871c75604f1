/* Reads and validates the user's own additions to the list: host-runs.json in their configuration
 * directory. docs/host-runs.md describes the format. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

/* Appends each element of the file's "files" to the JSON array `groups`. A missing file is fine. */
int hostruns_user_list_append(const struct places *places, cJSON *groups, struct error *err);
