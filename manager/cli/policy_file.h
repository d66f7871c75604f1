/* --policy FILE: policy options as JSON, from a file, a pipe or a descriptor. */
#pragma once

#include "cli/cli.h"

/* Puts the file's rules below those of the flags, and closes a descriptor that it came by. */
int policy_file_load(struct cli *cli);
