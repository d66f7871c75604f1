/* What --dry-run prints: the command line that would start the box. */
#pragma once

#include "base/strv.h"

/* As JSON, or else quoted for a shell, with each option on a line of its own. */
void print_launch(const struct strv *argv, bool as_json);
