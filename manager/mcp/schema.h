/* Checks a call's arguments against the JSON Schema that the client was shown. */
#pragma once

#include "base/json.h"

/* Knows as much of JSON Schema as profiles/mcp.json uses. It removes arguments that are null, which
 * is how some models leave one out. */
int schema_check(const cJSON *schema, cJSON *arguments, struct error *err);

/* An integer argument, or its default. */
int64_t schema_int(const cJSON *schema, const cJSON *arguments, const char *key);
