/* The seccomp filters, which scripts/make-filter.c compiles when box is built. */
#pragma once

#include <stdbool.h>

/* Returns a descriptor from which box-helper can read a filter, or -1 with errno. The `nested` one
 * lets the box create sandboxes of its own. */
int filter_open(bool nested);
