/* cJSON with the rules that box needs: case-sensitive keys, no duplicates, and errors with a line.
 */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#include <cjson/cJSON.h>
#include <stdint.h>

#define autojson CLEANUP(json_free)

/* Deletes *json, and sets it to NULL. */
void json_free(cJSON **json);

/* Parses one object, or returns NULL. Duplicate keys, NULs and trailing text are errors. */
cJSON *json_parse(const char *text, size_t len, struct error *err);

/* The getters accept a NULL object. If the key is missing or its value has another type, they
 * return the fallback, NULL or false. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key, const char *fallback);
int64_t json_int(const cJSON *object, const char *key, int64_t fallback);
bool json_bool(const cJSON *object, const char *key);

/* Appends the strings in the array under `key` to `out`, and ignores its other items. */
void json_strings(const cJSON *object, const char *key, struct strv *out);

/* Stores `value` under `key`, in place of what is there, and takes ownership of it. A NULL value
 * removes the key. */
void json_set(cJSON *object, const char *key, cJSON *value);

/* A NULL `text` is stored as null. */
void json_set_string(cJSON *object, const char *key, const char *text);
void json_set_int(cJSON *object, const char *key, int64_t number);
void json_set_bool(cJSON *object, const char *key, bool value);
void json_set_strings(cJSON *object, const char *key, const struct strv *list);

/* Stores UTF-8 text under `key`. Any other bytes are encoded and stored under KEY_base64. */
void json_set_bytes(cJSON *object, const char *key, const char *bytes, size_t len);

/* Returns the JSON text and a newline. Strings keep every byte, so use this for box's own files
 * and messages. */
NEVER_NULL char *json_print(const cJSON *json, bool indented);

/* The same on one line, for output: it is valid UTF-8, and has no raw control characters. */
NEVER_NULL char *json_print_shown(const cJSON *json);
