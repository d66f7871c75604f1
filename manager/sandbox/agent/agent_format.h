/* The keys that an agent's JSON may have, and the check of a user's file against them. */
#pragma once

#include "base/config_text.h"

int agent_format_check(const struct config_text *file, struct error *err);
