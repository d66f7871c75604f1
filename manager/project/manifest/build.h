/* Fills a draft with a manifest's entries, in their order.
 *
 * Each source is fetched by a box of its own, which sees that source and an empty folder: neither
 * the workspace nor another entry's files or server. */
#pragma once

#include "project/manifest/draft.h"
#include "project/manifest/manifest.h"
#include "session/client/foreground.h"

struct build {
    const struct manifest *manifest; /* as access_review has left it, and approved */
    const struct policy *callers;
    const struct draft *draft;

    /* Runs box-unpack with exactly this policy, and returns when its box has ended. */
    int (*run)(void *data, const char *project, const struct policy *policy,
               const struct strv *argv, struct foreground_result *result, struct error *err);
    void *data;
};

int build_entries(const struct build *build, struct strv *notices, struct error *err);

/* Once the draft is published, as a read-only folder takes no later entry. */
int build_set_folder_modes(const struct manifest *manifest, const char *path, struct error *err);
