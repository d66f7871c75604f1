/* --policy FILE: policy options as JSON, from a file, a pipe or a descriptor. */
#pragma once

#include "cli/cli.h"

/* Does nothing without the flag. Otherwise it puts the file's rules into the context's policy,
 * before those of the flags, so that the flags win. It closes a descriptor that the file came by.
 */
int policy_file_load(struct cli *cli);
