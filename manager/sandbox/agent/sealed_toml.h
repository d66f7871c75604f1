/* Just enough of TOML to copy an agent's settings with their keys replaced.
 *
 * It understands tables, and values that fit on one line. It leaves out everything else: arrays of
 * tables, inline tables, strings with escapes, values over several lines, and comments. */
#pragma once

#include "base/json.h"

/* Never fails. Tables become objects and strings become strings; any other value keeps its text,
 * as a raw cJSON item. Adds the dotted name of each value that it leaves out to `skipped`. */
cJSON *sealed_toml_parse(const char *text, struct strv *skipped);

/* Prints such a tree as TOML. */
NEVER_NULL char *sealed_toml_print(const cJSON *json);
