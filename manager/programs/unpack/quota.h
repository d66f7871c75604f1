/* The limits on building a workspace from a manifest, and how much is left of each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum quota_id {
    QUOTA_INPUT,    /* bytes of one archive, or of one repository's history */
    QUOTA_UNPACKED, /* bytes of all files */
    QUOTA_MEMBERS,  /* files, directories and links */

    /* box enforces these two from outside, so box-unpack does not get them. */
    QUOTA_MEMORY,
    QUOTA_SECONDS,

    QUOTA_COUNT,
};

struct quota {
    uint64_t left[QUOTA_COUNT];
    bool is_exceeded;
    enum quota_id exceeded; /* which one, if `is_exceeded` */
};

/* Records that a limit is exceeded, and returns -1. It sets no error message: that is left to the
 * caller that knows the limit's original value. */
static inline int quota_exceed(struct quota *quota, enum quota_id id)
{
    quota->is_exceeded = true;
    quota->exceeded = id;
    return -1;
}

/* Subtracts from what is left of a limit. If there is not enough, it fails with quota_exceed. */
static inline int quota_take(struct quota *quota, enum quota_id id, uint64_t amount)
{
    if (amount > quota->left[id])
        return quota_exceed(quota, id);

    quota->left[id] -= amount;
    return 0;
}
