/* What a snapshot covers. Each snapshot stores its scope, and a restore stays within that. */
#pragma once

#include "policy/policy.h"
#include "registry/places.h"

struct scope {
    struct strv roots;    /* named as catalog entries are; none lies in another */
    struct strv excludes; /* globs, the default ones included */
};

#define autoscope CLEANUP(scope_free)

/* From snapshot_paths, snapshot_exclude and the list of rebuildable folders. */
int scope_from_policy(const struct policy *policy, const struct places *places, const char *project,
                      struct scope *scope, struct error *err);

cJSON *scope_to_json(const struct scope *scope);
int scope_from_json(const cJSON *json, struct scope *scope, struct error *err);

/* Whether a path lies in a root, with neither it nor a folder above it excluded. */
bool scope_covers(const struct scope *scope, const char *path, bool is_folder);

void scope_free(struct scope *scope);
