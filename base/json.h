/* cJSON with the rules that box needs: exact keys, no duplicates, and errors with a line. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#include <cjson/cJSON.h>
#include <stdint.h>

#define autojson CLEANUP(json_free)

void json_free(cJSON **json);

/* Parses one object. Refuses duplicate keys, NUL and trailing text. */
cJSON *json_parse(const char *text, size_t len, struct error *err);

/* Getters take NULL, and give the fallback for a missing key or another type. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key, const char *fallback);
int64_t json_int(const cJSON *object, const char *key, int64_t fallback);
bool json_bool(const cJSON *object, const char *key);
void json_strings(const cJSON *object, const char *key, struct strv *out);

/* Adds `value` under `key`, or replaces what is there. A NULL value removes the key. */
void json_set(cJSON *object, const char *key, cJSON *value);
void json_set_string(cJSON *object, const char *key, const char *text); /* NULL: null */
void json_set_int(cJSON *object, const char *key, int64_t number);
void json_set_bool(cJSON *object, const char *key, bool value);
void json_set_strings(cJSON *object, const char *key, const struct strv *list);

/* Stores UTF-8 text under `key`, and any other bytes under `key`_base64. */
void json_set_bytes(cJSON *object, const char *key, const char *bytes, size_t len);

/* The text and a newline. The `shown` form is valid UTF-8 without raw control characters, for
 * output; the other keeps every byte, for box's own files and messages. */
NEVER_NULL char *json_print(const cJSON *json, bool indented);
NEVER_NULL char *json_print_shown(const cJSON *json);
