/* The limits on building a workspace, and what is left of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum quota_id {
    QUOTA_INPUT,    /* bytes of one archive, or of one repository's history */
    QUOTA_UNPACKED, /* bytes of all files */
    QUOTA_MEMBERS,  /* files, folders and links */
    QUOTA_MEMORY,
    QUOTA_SECONDS,
    QUOTA_COUNT,
};

struct quota {
    uint64_t left[QUOTA_COUNT];
    bool is_exceeded;
    enum quota_id exceeded;
};

/* Returns -1. No error is filled in: whoever knows the limit's value words it. */
static inline int quota_exceed(struct quota *quota, enum quota_id id)
{
    quota->is_exceeded = true;
    quota->exceeded = id;
    return -1;
}

static inline int quota_take(struct quota *quota, enum quota_id id, uint64_t amount)
{
    if (amount > quota->left[id])
        return quota_exceed(quota, id);
    quota->left[id] -= amount;
    return 0;
}
