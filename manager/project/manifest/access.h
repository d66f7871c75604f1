/* What a manifest may reach: no more than its folder, and what the caller gives or approves. */
#pragma once

#include "project/manifest/manifest.h"
#include "registry/places.h"

/* Resolves the manifest's grants and local sources in place, and fails for a source that no grant
 * would cover. Adds a line to `requests` for all that goes beyond the caller's own policy: the
 * manifest may be built only once the caller has agreed to each. */
int access_review(const struct places *places, const struct policy *callers,
                  struct manifest *manifest, struct strv *requests, struct error *err);

/* The whole policy of the box that fetches one item. Returns the variable that holds the
 * placeholder of a secret for the item's server, or NULL. */
char *access_policy(const struct policy *callers, const struct manifest *manifest,
                    const struct item *item, struct policy *policy);
