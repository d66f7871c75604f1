/* Validating the user's file for an agent against the format in box-agent(5). */
#pragma once

#include "base/config_text.h"

/* Fails at the first problem, with the file's name and line in the error. */
int agent_format_check(const struct config_text *file, struct error *err);
