/* Writes a project's changes as a patch that `git apply` takes, forwards and in reverse. */
#pragma once

#include "project/patch/patch.h"
#include "project/snapshot/changes.h"
#include "project/store/store.h"

/* Why a change, or a part of it, is left out of a patch. omission_texts describes each. */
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

/* The text for OMITTED_NOTHING is NULL. */
extern const char *const omission_texts[OMITTED_COUNT];

/* The changes to write, and where their contents are. */
struct patch_source {
    struct store *store;
    const struct changes *changes;

    /* Optional. For each change, why the host might run that file, or NULL. */
    const char *const *reasons;

    /* The paths that the user asked for by name. */
    const struct strv *named;

    /* The changes lead to the project as it is now, so the new contents are not in the store. */
    bool ends_now;

    /* The patch is to be read, not applied. A binary file gets a single line, and a file that is
     * named or that the host might run is shown even if git would refuse its path. */
    bool for_people;
};

/* Appends the patch for the change with index `at`. The text holds no NUL. Returns what was left
 * out, which may be the whole change. */
enum omission patch_write_change(const struct patch_source *source, size_t at, struct buf *out);
