/* Builds the results of tool calls. Each function returns a new one, and takes over the JSON that
 * it is given. `facts` becomes the result's structured content, and may be NULL. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

NEVER_NULL cJSON *result_with_content(cJSON *content, cJSON *facts, bool is_error);
NEVER_NULL cJSON *result_with_text(const struct buf *text, cJSON *facts, bool is_error);
NEVER_NULL cJSON *result_with_error(const char *message);

/* A JSON string of any bytes. NUL, and whatever is not UTF-8, becomes U+FFFD. */
cJSON *result_string(const struct buf *bytes);
