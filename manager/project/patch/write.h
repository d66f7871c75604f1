/* Changes as a patch that `git apply` takes, forwards and in reverse. */
#pragma once

#include "project/snapshot/changes.h"
#include "project/store/store.h"

enum {
    PATCH_FILE_MAX = 64 << 20
};

/* Why a patch lacks a change, or a part of it. */
enum omission {
    OMITTED_NOTHING,
    OMITTED_GIT,
    OMITTED_OUTSIDE,
    OMITTED_NAME,
    OMITTED_FOLDER,
    OMITTED_MODE,
    OMITTED_SIZE,
    OMITTED_UNREADABLE,
    OMITTED_DAMAGED,
    OMITTED_COUNT,
};

/* NULL for OMITTED_NOTHING. */
extern const char *const omission_texts[OMITTED_COUNT];

struct patch_source {
    struct store *store;
    const struct changes *changes;
    const char *const *reasons; /* optional, as for summary_make */
    const struct strv *named;   /* the paths that the user named */
    bool ends_now;              /* the later contents are the project's, and not in the store */

    /* To be read, not applied: a binary file gets one line, and a file that is named, or that the
     * host will run, is shown wherever it lies. */
    bool for_people;
};

/* Appends the patch of one of the changes, which holds no NUL. */
enum omission patch_add(const struct patch_source *source, size_t at, struct buf *out);
