/* The names of environment variables, and NAME=VALUE pairs. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

#define VARIABLE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Whether `name` consists of one or more VARIABLE_CHARACTERS. */
bool variable_is_valid_name(const char *name);

/* Returns a copy of the text before the first `=`, or of the whole text if it has none. */
NEVER_NULL char *variable_name(const char *pair);

/* Returns the text after the first `=`, or "" if there is none. */
NEVER_NULL const char *variable_value(const char *pair);
