/* What the programs on both sides of a box's wall know about a job's limits. */
#pragma once

#include "base/strv.h"
#include "session/protocol/messages.h"

/* The policy key of an enum job_limit; NULL for LIMIT_NONE and for any other number. */
const char *limits_key(int limit);
enum job_limit limits_by_key(const char *key);

/* "its memory limit" and the like, for a limit that has a key. */
const char *limits_phrase(int limit);

/* Adds each tmpfs that the caller sees, once: its device as MAJOR:MINOR, and a mount point. */
void limits_list_tmpfs(struct strv *devices, struct strv *paths);
