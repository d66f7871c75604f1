/* The rate_limit option: counting a tenant's calls in the last minute, across processes. */
#pragma once

#include "registry/places.h"

#include <stdint.h>

/* Counts a call and returns 0, or -1 if the count cannot be stored.
 *
 * If `limit` calls have been counted in the last minute already, it counts nothing and returns 1,
 * with a message and `retry_after_ms` in `err`. A limit of 0 means none, and touches no file. */
int rate_count(const struct places *places, uint64_t limit, struct error *err);
