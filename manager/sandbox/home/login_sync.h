/* Brings a box's copy and the shared login up to date with each other. */
#pragma once

#include "sandbox/home/login_copy.h"
#include "sandbox/home/login_store.h"

struct login_sync {
    struct login_store *store;
    struct login_copy *copy;
    struct strv *notices;

    /* Then a file that is empty or damaged may be one that the agent is still writing. */
    bool box_is_running;

    /* The descriptor with which the caller holds a lease on one of the box's files, or -1. Opening
     * that file again would break the lease. */
    int leased_fd;
};

/* Syncs each file, and adds the announcements that the box has not had yet to the notices. */
int login_sync(const struct login_sync *sync, struct error *err);

/* Marks the box as one whose copy may hold changes. The mark is locked while the returned
 * descriptor is open. Returns -1 with errno on failure. */
int login_mark_box(const struct login_store *store, const char *box_id);
void login_unmark_box(const struct login_store *store, const char *box_id);

/* Syncs the copy of each box that has a mark which nobody holds, since that box was killed. */
void login_collect_from_killed(const struct places *places, struct login_store *store);
