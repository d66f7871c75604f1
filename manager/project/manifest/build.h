/* Fills a draft with a manifest's items, in their order.
 *
 * Each source is fetched by box-unpack in a box of its own, which sees that source and an empty
 * folder. It sees neither the workspace, nor another item's files or server. */
#pragma once

#include "project/manifest/draft.h"
#include "project/manifest/manifest.h"
#include "session/client/foreground.h"

struct build {
    const struct manifest *manifest; /* reviewed by access_review, and approved */
    const struct policy *callers;    /* as for access_review */
    const struct draft *draft;

    /* Runs box-unpack in a box with exactly this policy, and returns when that box has ended. */
    int (*run)(void *data, const char *project, const struct policy *policy,
               const struct strv *argv, struct foreground_result *result, struct error *err);
    void *data;
};

/* Adds all items to the draft. Remarks for the user are added to `notices`. */
int build_entries(const struct build *build, struct strv *notices, struct error *err);

/* Gives folders the modes that the manifest asks for. This comes after the draft is published at
 * `path`, because nothing could be added to a read-only folder. */
int build_set_folder_modes(const struct manifest *manifest, const char *path, struct error *err);
