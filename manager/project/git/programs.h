/* The settings whose value is a command that git runs: see git-config(1). */
#pragma once

#include "project/git/config.h"

/* Adds the word that names the program of each such command, and the script if the program is an
 * interpreter. A word may be a path, or a name that is looked up in PATH. */
void git_list_programs(const struct git_config *config, struct strv *words);
