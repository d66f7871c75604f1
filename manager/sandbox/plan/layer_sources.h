/* Reading the layers of a policy from their files, each into a policy of its own. layers.c then
 * combines them. */
#pragma once

#include "sandbox/plan/layers.h"

struct layer_sources {
    struct policy config;   /* config.json */
    struct policy profiles; /* the profiles that config.json, the saved settings or flags name */
    struct policy saved;    /* the box's saved settings */

    struct project_policy project_file; /* box.json, and whether it is trusted */
    struct policy project;              /* its rules */
    struct policy project_profiles;     /* the profiles that only it names; they share its trust */
};

#define autosources CLEANUP(layer_sources_free)

/* `sources` must be freed even if this fails. */
int layer_sources_load(const struct layers_input *input, struct layer_sources *sources,
                       struct error *err);
void layer_sources_free(struct layer_sources *sources);
