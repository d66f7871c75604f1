/* Tells which folders of an index are as it has them. Threads share the work on a large one. */
#pragma once

#include "project/store/catalog.h"

/* Sets `stands[i]` for each such folder. Returns whether all of them are. */
bool folder_check(int project, const struct catalog *index, bool *stands);
