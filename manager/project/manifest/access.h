/* Decides what a manifest may reach: its own folder, and whatever the caller has granted or
 * approves. `callers` is the caller's whole policy, from the flags and the configuration. */
#pragma once

#include "project/manifest/manifest.h"
#include "registry/places.h"

/* Replaces the paths in the manifest's grants and local sources with absolute ones without links,
 * and fails for a source that no grant covers.
 *
 * Adds a line to `requests` for everything that goes beyond the caller's policy. The manifest may
 * be built only after the user has agreed to all of them. */
int access_review(const struct places *places, const struct policy *callers,
                  struct manifest *manifest, struct strv *requests, struct error *err);

/* Fills in the whole policy of the box that fetches one item. If the caller has a secret for the
 * item's server, returns the name of the variable that holds its placeholder in that box, for the
 * caller to free. Otherwise returns NULL. */
char *access_policy(const struct policy *callers, const struct manifest *manifest,
                    const struct item *item, struct policy *policy);
