/* What the programs inside and outside a box both need to know about a job's limits. */
#pragma once

#include "base/strv.h"
#include "session/protocol/messages.h"

/* Returns the policy key of an enum job_limit, such as "memory_mb". Returns NULL for LIMIT_NONE and
 * for any other number, so it also validates a number that came from a box. */
const char *limits_key(int limit);

/* The reverse. Returns LIMIT_NONE for NULL and for an unknown key. */
enum job_limit limits_by_key(const char *key);

/* Returns words such as "its memory limit". `limit` must be one that has a key. */
const char *limits_phrase(int limit);

/* For each tmpfs that this process sees and that `devices` lacks so far, adds its device to
 * `devices` as MAJOR:MINOR, and one of its mount points to `paths`. */
void limits_list_tmpfs(struct strv *devices, struct strv *paths);
