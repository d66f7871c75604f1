/* The settings with which a git configuration names a program, which may be a file in the work
 * tree: `core.fsmonitor = tools/watch`, or `hook.lint.command = sh scripts/lint.sh`. */
#pragma once

#include "project/git/config.h"

/* Adds each word of those settings that may be a path, either absolute or from the top of the work
 * tree. It errs on the side of too many: an argument may be a script, or may be data. */
void git_programs_find(const struct git_config *config, struct strv *paths);
