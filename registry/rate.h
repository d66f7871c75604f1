/* rate_limit: a tenant's calls in the last minute, counted across processes. */
#pragma once

#include "registry/places.h"

#include <stdint.h>

/* Counts a call, unless `limit` of them have been counted in the last minute. Then it returns 1,
 * with an error that has `retry_after_ms`. A limit of 0 is none, and touches nothing. */
int rate_count(const struct places *places, uint64_t limit, struct error *err);
